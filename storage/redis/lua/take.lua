-- filesPerSecond, then the wants. A want may overdraw the bucket, so that a large commit passes too.
local function call()
  local rate, now = tonumber(ARGV[1]), now_ms()
  local burst, most_debt = rate / 4, rate * 5
  local bucket = redis.call('HMGET', tokens, 'level', 'at')
  local rested = now - (tonumber(bucket[2]) or now)
  if rested < -FAR_AHEAD_MS then rested = FAR_AHEAD_MS end
  local level = math.min(burst, (tonumber(bucket[1]) or burst) + math.max(0, rested) * rate / 1000)
  local passed = 0
  while level > 0 and 2 + passed <= #ARGV do
    level = math.max(-most_debt, level - ARGV[2 + passed])
    passed = passed + 1
  end
  if passed > 0 then
    redis.call('HSET', tokens, 'level', tostring(level), 'at', string.format('%d', now))
    redis.call('EXPIRE', tokens, 60)
  end
  reply[2] = tostring(passed)
end
