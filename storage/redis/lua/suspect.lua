-- owner, lifeMs, the commit's id or ''
local function call()
  if redis.call('EXISTS', counts) == 1 then note_life(ARGV[1], ARGV[2], ARGV[3] ~= '' and ARGV[3] or nil) end
  reply[2] = tostring(count_deaths(ARGV[3]))
end
