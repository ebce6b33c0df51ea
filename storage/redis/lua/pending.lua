-- the commit ids
local function call()
  index()
  for i = 1, #ARGV do
    local found = redis.call('HMGET', pending, ARGV[i], ARGV[i] .. ' in')
    reply[i + 1] = found[1] and (found[2] and '+' or '') .. found[1] or ''
  end
end
