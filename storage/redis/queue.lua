-- One table's queue. ARGV[1] names the function; each reply is the queue's depth, then the function's own strings.
local stream, counts, pending, lock, tokens = unpack(KEYS)
local call, reply = {}, {''}

-- Lua's stack limits how many values unpack can spread.
local CHUNK = 2000

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Reads the first entry in a range. Missing fields have defaults, so that a foreign entry can become a dead letter.
local function read(from, to)
  local found = redis.call('XRANGE', stream, from, to, 'COUNT', 1)[1]
  if not found then return nil end
  local fields = {}
  for i = 1, #found[2], 2 do fields[found[2][i]] = found[2][i + 1] end
  return {
    id = found[1], nonce = fields.nonce or '', data = fields.data or table.concat(found[2], ' '),
    origins = fields.origins or '', commits = tonumber(fields.commits) or 0, files = tonumber(fields.files) or 0,
  }
end

local function count(commits, files, bytes)
  redis.call('HINCRBY', counts, 'commits', string.format('%d', commits))
  redis.call('HINCRBY', counts, 'files', string.format('%d', files))
  redis.call('HINCRBY', counts, 'bytes', string.format('%d', bytes))
end

local function counted()
  local values = redis.call('HMGET', counts, 'commits', 'files', 'bytes', 'since')
  return tonumber(values[1]) or 0, tonumber(values[2]) or 0, tonumber(values[3]) or 0, tonumber(values[4])
end

-- An entry's id starts with the time of its arrival. The first one's is kept with the counts, to spare reading it.
local function mark_first(id)
  redis.call('HSET', counts, 'since', string.match(id, '^%d+'))
end

function call.depth() end

-- maxCommits, maxBytes, nonce, files, data, origins, then each commit's id and digest
function call.append()
  local commits, _, bytes, since = counted()
  if commits >= tonumber(ARGV[2]) or bytes >= tonumber(ARGV[3]) then
    reply[2] = 'full'
    return
  end
  local added = (#ARGV - 7) / 2
  local id = redis.call('XADD', stream, '*', 'nonce', ARGV[4], 'commits', added, 'files', ARGV[5], 'origins', ARGV[7], 'data', ARGV[6])
  if not since then mark_first(id) end
  count(added, tonumber(ARGV[5]), #ARGV[6])
  for first = 8, #ARGV, CHUNK do
    local last, ids, fresh = math.min(first + CHUNK - 1, #ARGV), {}, {}
    for i = first, last, 2 do ids[#ids + 1] = ARGV[i] end
    local known = redis.call('HMGET', pending, unpack(ids))
    -- Backwards, so that of two bodies under one id the first is kept.
    for i = #ids, 1, -1 do
      if not known[i] then
        fresh[#fresh + 1] = ids[i]
        fresh[#fresh + 1] = ARGV[first + 2 * i - 1]
      end
    end
    if #fresh > 0 then redis.call('HSET', pending, unpack(fresh)) end
  end
end

-- owner, lifeMs, maxCommits, maxBytes
function call.claim()
  local holder = redis.call('GET', lock)
  if holder and holder ~= ARGV[2] then return end
  local entry = read('-', '+')
  if not entry then
    if holder then redis.call('DEL', lock) end
    return
  end
  -- Renewing costs a write to disk, so it waits until it is needed.
  if not holder or redis.call('PTTL', lock) < ARGV[3] * 0.75 then redis.call('SET', lock, ARGV[2], 'PX', ARGV[3]) end
  local commits, bytes = 0, 0
  while entry do
    commits, bytes = commits + math.max(1, entry.commits), bytes + #entry.data
    if #reply > 1 and (commits > tonumber(ARGV[4]) or bytes > tonumber(ARGV[5])) then return end
    reply[#reply + 1] = entry.id
    reply[#reply + 1] = entry.nonce
    reply[#reply + 1] = entry.data
    reply[#reply + 1] = entry.origins
    entry = read('(' .. entry.id, '+')
  end
end

-- owner, lifeMs
function call.renew()
  if redis.call('GET', lock) == ARGV[2] then redis.call('PEXPIRE', lock, ARGV[3]) end
end

-- the number of entries, each entry's id and nonce, then the commits' ids
function call.remove()
  local ids_from, all_found = 3 + 2 * ARGV[2], true
  local commits, files, bytes = 0, 0, 0
  for i = 3, ids_from - 1, 2 do
    local entry = read(ARGV[i], ARGV[i])
    if entry and entry.nonce == ARGV[i + 1] then
      redis.call('XDEL', stream, entry.id)
      if entry.commits > 0 then
        commits, files, bytes = commits + entry.commits, files + entry.files, bytes + #entry.data
      end
    else
      all_found = false
    end
  end
  local first_left = read('-', '+')
  if not first_left then
    redis.call('UNLINK', counts, pending)
    return
  end
  mark_first(first_left.id)
  count(0 - commits, 0 - files, 0 - bytes)
  -- If another worker removed the entries, the ids may be pending again for later ones.
  if not all_found then return end
  for first = ids_from, #ARGV, CHUNK do
    redis.call('HDEL', pending, unpack(ARGV, first, math.min(first + CHUNK - 1, #ARGV)))
  end
end

-- filesPerSecond, then the wants. A want may overdraw the bucket, so that a large commit passes too.
function call.take()
  local rate, now = tonumber(ARGV[2]), now_ms()
  local burst, most_debt = rate / 4, rate * 5
  local saved = redis.call('HMGET', tokens, 'level', 'at')
  local level = math.min(burst, (tonumber(saved[1]) or burst) + math.max(0, now - (tonumber(saved[2]) or now)) * rate / 1000)
  local passed = 0
  while level > 0 and 3 + passed <= #ARGV do
    level = math.max(-most_debt, level - ARGV[3 + passed])
    passed = passed + 1
  end
  if passed > 0 then
    redis.call('HSET', tokens, 'level', tostring(level), 'at', string.format('%d', now))
    redis.call('EXPIRE', tokens, 60)
  end
  reply[2] = tostring(passed)
end

call[ARGV[1]]()
local commits, files, bytes, since = counted()
local oldest = since and math.max(0, now_ms() - since) or 0
reply[1] = string.format('%d %d %d %d %d', redis.call('XLEN', stream), commits, files, bytes, oldest)
return reply
