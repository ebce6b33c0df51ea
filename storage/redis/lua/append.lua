-- The hash of pending ids is filled only when somebody asks, which a waiting writer never does. From this many queued
-- commits on it is kept up to date, so that no single call has much to catch up on.
local INDEX_FROM = 20000

local function refusal()
  if redis.call('EXISTS', closed) == 1 then return 'closed' end
  if commits >= tonumber(ARGV[1]) or bytes >= tonumber(ARGV[2]) then return 'full' end
end

-- maxCommits, maxBytes, nonce, commits, files, ids, origins, claimant, lifeMs, data; then the size of the data if that is in bodies
local function call()
  local nonce, detached = ARGV[3], ARGV[11]
  -- A call that is sent again must not make a second entry for one body.
  if detached and redis.call('HEXISTS', bodies, nonce .. ' queued') == 1 then return end
  reply[2] = refusal()
  if reply[2] then
    if detached then redis.call('HDEL', bodies, nonce) end
    return
  end
  local fields = {'nonce', nonce, 'commits', ARGV[4], 'files', ARGV[5], 'ids', ARGV[6], 'origins', ARGV[7], 'data', ARGV[10]}
  if detached then
    if redis.call('HEXISTS', bodies, nonce) == 0 then
      reply[2] = 'no body'
      return
    end
    fields[#fields + 1], fields[#fields + 2] = 'detached', detached
  end
  local id = redis.call('XADD', stream, '*', unpack(fields))
  if detached then redis.call('HSET', bodies, nonce .. ' queued', id) end
  commits, files, bytes = commits + ARGV[4], files + ARGV[5], bytes + (detached or #ARGV[10])
  reply[2], reply[3] = 'queued', id
  if ARGV[8] ~= '' and redis.call('XLEN', stream) == 1 and redis.call('SET', lock, ARGV[8], 'NX', 'PX', ARGV[9]) then reply[2] = 'claimed' end
  save(id)
  if commits >= INDEX_FROM then index() end
end
