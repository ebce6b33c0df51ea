local function note_life(owner, life_ms, commit)
  flushers[owner] = {alive = now_ms() + life_ms, commit = commit}
  redis.call('HSET', counts, 'flushers', cjson.encode(flushers))
end

local function clear_deaths()
  flushers = {}
  redis.call('HDEL', counts, 'flushers')
end
