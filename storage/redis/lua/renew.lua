-- owner, lifeMs. The owner has come through a batch or a failure, so the deaths before say nothing of what is next.
local function call()
  if redis.call('GET', lock) == ARGV[1] then redis.call('PEXPIRE', lock, ARGV[2]) end
  if not flushers[ARGV[1]] then return end
  clear_deaths()
  if ARGV[2] ~= '0' then note_life(ARGV[1], ARGV[2]) end
end
