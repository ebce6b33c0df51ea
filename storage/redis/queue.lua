-- One table's queue. ARGV[1] names the function; each reply is the queue's depth, then the function's own strings.
local stream, counts, pending, lock, tokens = unpack(KEYS)
local call, reply = {}, {''}

-- The hash of pending ids is filled only when somebody asks, which a waiting writer never does. From this many queued
-- commits on it is kept up to date, so that no single call has much to catch up on.
local INDEX_FROM = 20000
-- From this many deaths on, a claim reads one entry, and its commits are flushed alone.
local SUSPECT_DEATHS = 2
-- A time that lies further ahead than this was set before Redis's clock stepped back.
local FAR_AHEAD_MS = 60000

local called_at
local function now_ms()
  if not called_at then
    local time = redis.call('TIME')
    called_at = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return called_at
end

-- Reads the first entry in a range. Missing fields have defaults, so that a foreign entry can become a dead letter.
local function read(from, to)
  local found = redis.call('XRANGE', stream, from, to, 'COUNT', 1)[1]
  if not found then return nil end
  local fields = {}
  for i = 1, #found[2], 2 do fields[found[2][i]] = found[2][i + 1] end
  return {
    id = found[1], nonce = fields.nonce or '', data = fields.data or table.concat(found[2], ' '),
    ids = fields.ids or '', origins = fields.origins or '',
    commits = tonumber(fields.commits) or 0, files = tonumber(fields.files) or 0,
  }
end

-- Besides the sums, counts holds since, the arrival of the first entry; indexed, the last entry in the hash; and
-- flushers, those who have taken the queue up since it last moved.
local saved = redis.call('HMGET', counts, 'commits', 'files', 'bytes', 'since', 'indexed', 'flushers')
local commits, files, bytes = tonumber(saved[1]) or 0, tonumber(saved[2]) or 0, tonumber(saved[3]) or 0
local since, indexed, flushers = tonumber(saved[4]), saved[5], saved[6] and cjson.decode(saved[6]) or {}

local function save(first_id)
  since = since or tonumber(string.match(first_id, '^%d+'))
  local whole = function(n) return string.format('%d', n) end
  redis.call('HSET', counts, 'commits', whole(commits), 'files', whole(files), 'bytes', whole(bytes), 'since', whole(since))
end

-- The field "<id>" holds the digest of an id's first copy. Later copies wait in "<id> 1", "<id> 2" and so on: "<id> in"
-- counts those that have come, and "<id> out" those that have moved up.
local function remember(id, digest)
  if redis.call('HSETNX', pending, id, digest) == 1 then return end
  redis.call('HSET', pending, id .. ' ' .. redis.call('HINCRBY', pending, id .. ' in', 1), digest)
end

local function forget(id)
  local came = tonumber(redis.call('HGET', pending, id .. ' in'))
  if not came then return redis.call('HDEL', pending, id) end
  local out = redis.call('HINCRBY', pending, id .. ' out', 1)
  redis.call('HSET', pending, id, redis.call('HGET', pending, id .. ' ' .. out))
  redis.call('HDEL', pending, id .. ' ' .. out)
  if out == came then redis.call('HDEL', pending, id .. ' in', id .. ' out') end
end

local function index()
  local entry = read(indexed and '(' .. indexed or '-', '+')
  if not entry then return end
  while entry do
    for id, digest in string.gmatch(entry.ids, '(%S+) (%S+)') do remember(id, digest) end
    indexed = entry.id
    entry = read('(' .. indexed, '+')
  end
  redis.call('HSET', counts, 'indexed', indexed)
end

function call.depth() end

-- the commit ids
function call.pending()
  index()
  for i = 2, #ARGV do
    local found = redis.call('HMGET', pending, ARGV[i], ARGV[i] .. ' in')
    reply[i] = found[1] and (found[2] and '+' or '') .. found[1] or ''
  end
end

-- maxCommits, maxBytes, nonce, commits, files, ids, origins, data
function call.append()
  if commits >= tonumber(ARGV[2]) or bytes >= tonumber(ARGV[3]) then
    reply[2] = 'full'
    return
  end
  local id = redis.call('XADD', stream, '*',
    'nonce', ARGV[4], 'commits', ARGV[5], 'files', ARGV[6], 'ids', ARGV[7], 'origins', ARGV[8], 'data', ARGV[9])
  commits, files, bytes = commits + ARGV[5], files + ARGV[6], bytes + #ARGV[9]
  save(id)
  if commits >= INDEX_FROM then index() end
end

-- A flusher that shows no life has died. With an id, only those count that died at that commit.
local function count_deaths(commit)
  local deaths = 0
  for _, flusher in pairs(flushers) do
    if flusher.alive <= now_ms() and (not commit or flusher.commit == commit) then deaths = deaths + 1 end
  end
  return deaths
end

local function note_life(owner, life_ms, commit)
  flushers[owner] = {alive = now_ms() + life_ms, commit = commit}
  redis.call('HSET', counts, 'flushers', cjson.encode(flushers))
end

local function clear_deaths()
  flushers = {}
  redis.call('HDEL', counts, 'flushers')
end

-- owner, lifeMs, maxCommits, maxBytes, the id after which to read, if any; then 1 to read all of the queue or nothing
function call.claim()
  if ARGV[7] == '1' and (commits > tonumber(ARGV[4]) or bytes > tonumber(ARGV[5])) then return end
  local holder = redis.call('GET', lock)
  local life = holder and redis.call('PTTL', lock)
  if holder and life > FAR_AHEAD_MS then holder = nil end
  if holder and holder ~= ARGV[2] then return end
  local after = ARGV[6] ~= '' and '(' .. ARGV[6]
  local entry = read(after or '-', '+')
  if not entry then
    if holder and not after then redis.call('DEL', lock) end
    return
  end
  local known = flushers[ARGV[2]]
  flushers[ARGV[2]] = nil
  local alone = count_deaths() >= SUSPECT_DEATHS
  -- Renewing costs a write to disk, so it waits until it is needed.
  local renewing = not holder or life < ARGV[3] * 0.75
  if renewing then redis.call('SET', lock, ARGV[2], 'PX', ARGV[3]) end
  if renewing or not known or known.commit then note_life(ARGV[2], ARGV[3]) end
  local taken, size = 0, 0
  while entry do
    taken, size = taken + math.max(1, entry.commits), size + #entry.data
    if #reply > 1 and (taken > tonumber(ARGV[4]) or size > tonumber(ARGV[5]) or alone) then return end
    for _, field in ipairs({entry.id, entry.nonce, entry.data, entry.origins}) do reply[#reply + 1] = field end
    entry = read('(' .. entry.id, '+')
  end
end

-- owner, lifeMs. The owner has come through a batch or a failure, so the deaths before say nothing of what is next.
function call.renew()
  if redis.call('GET', lock) == ARGV[2] then redis.call('PEXPIRE', lock, ARGV[3]) end
  if not flushers[ARGV[2]] then return end
  clear_deaths()
  if ARGV[3] ~= '0' then note_life(ARGV[2], ARGV[3]) end
end

-- owner, lifeMs
function call.alive()
  if redis.call('EXISTS', counts) == 0 then return end
  note_life(ARGV[2], ARGV[3], flushers[ARGV[2]] and flushers[ARGV[2]].commit)
end

-- owner, lifeMs, the commit's id
function call.suspect()
  if redis.call('EXISTS', counts) == 1 then note_life(ARGV[2], ARGV[3], ARGV[4]) end
  reply[2] = tostring(count_deaths(ARGV[4]))
end

-- owner, then each entry's id and nonce
function call.remove()
  for i = 3, #ARGV, 2 do
    local entry = read(ARGV[i], ARGV[i])
    if entry and entry.nonce == ARGV[i + 1] then
      redis.call('XDEL', stream, entry.id)
      if entry.commits > 0 then
        commits, files, bytes = commits - entry.commits, files - entry.files, bytes - #entry.data
      end
      if indexed then
        for id in string.gmatch(entry.ids, '(%S+) %S+') do forget(id) end
      end
      if indexed == entry.id then
        indexed = nil
        redis.call('UNLINK', pending)
        redis.call('HDEL', counts, 'indexed')
      end
    end
  end
  if count_deaths() > 0 then clear_deaths() end
  local first = read('-', '+')
  since = nil
  if first then return save(first.id) end
  commits, files, bytes = 0, 0, 0
  redis.call('UNLINK', counts, pending)
  if redis.call('GET', lock) == ARGV[2] then redis.call('DEL', lock) end
end

-- filesPerSecond, then the wants. A want may overdraw the bucket, so that a large commit passes too.
function call.take()
  local rate, now = tonumber(ARGV[2]), now_ms()
  local burst, most_debt = rate / 4, rate * 5
  local bucket = redis.call('HMGET', tokens, 'level', 'at')
  local rested = now - (tonumber(bucket[2]) or now)
  if rested < -FAR_AHEAD_MS then rested = FAR_AHEAD_MS end
  local level = math.min(burst, (tonumber(bucket[1]) or burst) + math.max(0, rested) * rate / 1000)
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
-- After a step of the clock, too great an age is the safe mistake.
local oldest = since and math.abs(now_ms() - since) or 0
reply[1] = string.format('%d %d %d %d %d %d', redis.call('XLEN', stream), commits, files, bytes, oldest, count_deaths())
return reply
