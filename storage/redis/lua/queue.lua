-- The start of every script on a table's queue. Redis runs all of a script each time, function definitions included, so
-- each is put together from only the files that it needs. The last defines call, and reply.lua runs that.
local stream, counts, pending, lock, tokens, closed, bodies = unpack(KEYS)
-- The reply is the queue's depth, then the call's own strings.
local reply = {''}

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

-- Besides the sums, counts holds since, the arrival of the first entry; indexed, the last entry in the pending hash; and
-- flushers, those who have taken the queue up since it last moved.
local saved = redis.call('HMGET', counts, 'commits', 'files', 'bytes', 'since', 'indexed', 'flushers')
local commits, files, bytes = tonumber(saved[1]) or 0, tonumber(saved[2]) or 0, tonumber(saved[3]) or 0
local since, indexed, flushers = tonumber(saved[4]), saved[5], saved[6] and cjson.decode(saved[6]) or {}

local function save(first_id)
  since = since or tonumber(string.match(first_id, '^%d+'))
  redis.call('HSET', counts, 'commits', commits, 'files', files, 'bytes', bytes, 'since', since)
end

-- A flusher that shows no life has died. With an id, only those count that died at that commit.
local function count_deaths(commit)
  local deaths = 0
  for _, flusher in pairs(flushers) do
    if flusher.alive <= now_ms() and (not commit or flusher.commit == commit) then deaths = deaths + 1 end
  end
  return deaths
end
