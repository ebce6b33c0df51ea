-- lifeMs
local function call()
  if redis.call('PTTL', closed) < tonumber(ARGV[1]) then redis.call('SET', closed, '1', 'PX', ARGV[1]) end
end
