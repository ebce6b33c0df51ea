-- Missing fields have defaults, so that a foreign entry can become a dead letter.
local function parse(found)
  local list, entry = found[2], {id = found[1], nonce = '', data = false, ids = '', origins = '', commits = 0, files = 0}
  for i = 1, #list, 2 do entry[list[i]] = list[i + 1] end
  entry.id, entry.data = found[1], entry.data or table.concat(list, ' ')
  entry.commits, entry.files = tonumber(entry.commits) or 0, tonumber(entry.files) or 0
  entry.size = tonumber(entry.detached) or #entry.data
  return entry
end

-- Reads the first entry in a range.
local function read(from, to)
  local found = redis.call('XRANGE', stream, from, to, 'COUNT', '1')[1]
  return found and parse(found)
end
