-- owner, lifeMs
local function call()
  if redis.call('EXISTS', counts) == 0 then return end
  note_life(ARGV[1], ARGV[2], flushers[ARGV[1]] and flushers[ARGV[1]].commit)
end
