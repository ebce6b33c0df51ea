-- The field "<id>" holds the digest of an id's first copy. Later copies wait in "<id> 1", "<id> 2" and so on: "<id> in"
-- counts those that have come, and "<id> out" those that have moved up.
local function remember(id, digest)
  if redis.call('HSETNX', pending, id, digest) == 1 then return end
  redis.call('HSET', pending, id .. ' ' .. redis.call('HINCRBY', pending, id .. ' in', 1), digest)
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
