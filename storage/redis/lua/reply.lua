-- The end of every script.
call()
-- After a step of the clock, too great an age is the safe mistake.
local oldest = since and math.abs(now_ms() - since) or 0
reply[1] = string.format('%d %d %d %d %d %d', redis.call('XLEN', stream), commits, files, bytes, oldest, count_deaths())
return reply
