-- The hash of pending ids is filled only when somebody asks, which a waiting writer never does. From this many queued
-- commits on it is kept up to date, so that no single call has much to catch up on.
local INDEX_FROM = 20000

-- maxCommits, maxBytes, nonce, commits, files, ids, origins, data
local function call()
  if redis.call('EXISTS', closed) == 1 then
    reply[2] = 'closed'
    return
  end
  if commits >= tonumber(ARGV[1]) or bytes >= tonumber(ARGV[2]) then
    reply[2] = 'full'
    return
  end
  local id = redis.call('XADD', stream, '*',
    'nonce', ARGV[3], 'commits', ARGV[4], 'files', ARGV[5], 'ids', ARGV[6], 'origins', ARGV[7], 'data', ARGV[8])
  commits, files, bytes = commits + ARGV[4], files + ARGV[5], bytes + #ARGV[8]
  save(id)
  if commits >= INDEX_FROM then index() end
end
