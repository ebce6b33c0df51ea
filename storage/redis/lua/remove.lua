local function forget(id)
  local came = tonumber(redis.call('HGET', pending, id .. ' in'))
  if not came then return redis.call('HDEL', pending, id) end
  local out = redis.call('HINCRBY', pending, id .. ' out', 1)
  redis.call('HSET', pending, id, redis.call('HGET', pending, id .. ' ' .. out))
  redis.call('HDEL', pending, id .. ' ' .. out)
  if out == came then redis.call('HDEL', pending, id .. ' in', id .. ' out') end
end

local function remove(id, nonce)
  local entry = read(id, id)
  if not entry or entry.nonce ~= nonce then return end
  redis.call('XDEL', stream, id)
  if entry.commits > 0 then
    commits, files, bytes = commits - entry.commits, files - entry.files, bytes - entry.size
  end
  if entry.detached then redis.call('HDEL', bodies, nonce, nonce .. ' queued') end
  if indexed then
    for commit_id in string.gmatch(entry.ids, '(%S+) %S+') do forget(commit_id) end
  end
  if indexed == id then
    indexed = nil
    redis.call('UNLINK', pending)
    redis.call('HDEL', counts, 'indexed')
  end
end

-- Lua passes only so many arguments to one command.
local MAX_IDS = 1000

-- The entries were read in a row from the start. So if the last still ends the queue, those before it are the same too.
local function remove_all()
  local count = (#ARGV - 1) / 2
  if count == 0 or count > MAX_IDS or redis.call('XLEN', stream) ~= count then return false end
  local last_id, nonce, ids = ARGV[#ARGV - 1], ARGV[#ARGV], {}
  local tail = redis.call('XRANGE', stream, last_id, '+', 'COUNT', '2')
  if #tail ~= 1 or nonce == '' or parse(tail[1]).nonce ~= nonce then return false end
  for i = 1, count do ids[i] = ARGV[2 * i] end
  return redis.call('XDEL', stream, unpack(ids)) == count
end

-- owner, then each entry's id and nonce
local function call()
  since = nil
  if not remove_all() then
    for i = 2, #ARGV, 2 do remove(ARGV[i], ARGV[i + 1]) end
    if count_deaths() > 0 then clear_deaths() end
    local first = read('-', '+')
    if first then return save(first.id) end
  end
  commits, files, bytes, flushers = 0, 0, 0, {}
  redis.call('UNLINK', counts, pending, bodies)
  if redis.call('GET', lock) == ARGV[1] then redis.call('DEL', lock) end
end
