-- From this many deaths on, a claim reads one entry, and its commits are flushed alone.
local SUSPECT_DEATHS = 2

-- owner, lifeMs, maxCommits, maxBytes, the id after which to read, if any; then 1 to read all of the queue or nothing
local function call()
  local max_commits, max_bytes = tonumber(ARGV[3]), tonumber(ARGV[4])
  if ARGV[6] == '1' and (commits > max_commits or bytes > max_bytes) then return end
  local holder = redis.call('GET', lock)
  local life = holder and redis.call('PTTL', lock)
  if holder and life > FAR_AHEAD_MS then holder = nil end
  if holder and holder ~= ARGV[1] then return end
  local after = ARGV[5] ~= '' and '(' .. ARGV[5]
  -- Entries are read one by one, since each may be large, unless the whole queue is known to be small.
  local step = ARGV[6] == '1' and tostring(math.max(commits, 0) + 1) or '1'
  local found = redis.call('XRANGE', stream, after or '-', '+', 'COUNT', step)
  if not found[1] then
    if holder and not after then redis.call('DEL', lock) end
    return
  end
  local known = flushers[ARGV[1]]
  flushers[ARGV[1]] = nil
  local alone = count_deaths() >= SUSPECT_DEATHS
  -- Renewing costs a write to disk, so it waits until it is needed.
  local renewing = not holder or life < ARGV[2] * 0.75
  if renewing then redis.call('SET', lock, ARGV[1], 'PX', ARGV[2]) end
  if renewing or not known or known.commit then note_life(ARGV[1], ARGV[2]) end
  local taken, size = 0, 0
  while found[1] do
    for i = 1, #found do
      local entry, at = parse(found[i]), #reply
      taken, size = taken + math.max(1, entry.commits), size + entry.size
      if at > 1 and (taken > max_commits or size > max_bytes or alone) then return end
      reply[at + 1], reply[at + 2], reply[at + 3], reply[at + 4] = entry.id, entry.nonce, entry.data, entry.origins
      reply[at + 5] = entry.detached or ''
    end
    if #found < tonumber(step) then return end
    found = redis.call('XRANGE', stream, '(' .. found[#found][1], '+', 'COUNT', step)
  end
end
