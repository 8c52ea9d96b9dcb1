-- Goes a bounded distance in deleting a record with all that refers to it, depth first. The caller keeps the
-- path from that record to the one in hand, and passes the end of it.
--
-- KEYS   the schema key of the record's table
-- ARGV   the layout; the step, as `Step` in cascade.rs describes it; the record's id; the options of its delete op;
--        then for each record of the path: its table's escaped name, its id, the index member by which it refers
--        to the one before or '', and its `number` and `after`
-- Reply  {the path as it is now, a refusal or {}, the name and the listing of each table that changed,
--        the table and the id of each record with referrers that the survey has finished with}

-- include model/write/lib/check.lua
-- include model/write/lib/referrers.lua

-- How long, in milliseconds, a marked record takes no changes and no new referrers.
-- The mark of a cascade that died then lapses.
local MARK_LIFETIME = 60000

local layout, step, root, options, first_record = ARGV[1], ARGV[2], ARGV[3], ARGV[4], 5

local home, differs = open_shard(KEYS[1], layout, NOW)
if differs then return home.layout end

local finder, path, depth_of = referrer_finder(NOW), {}, {}
local finished, is_finished = {}, {}
finder.adopt(home)

local function mark(key)
  return call('EXISTS', key) == 1 and read_hash('HSET', key, DELETING, digits(NOW + MARK_LIFETIME))
end

local function key_of(record)
  return record.shard.records .. record.id
end

local function push(record)
  table.insert(path, record)
  depth_of[key_of(record)] = #path
end

-- Shortens the path to `depth` records. Any of the others that are still there may be referred to again.
local function cut(depth)
  while #path > depth do
    local key = key_of(table.remove(path))
    depth_of[key] = nil
    if step ~= SURVEY then read_hash('HDEL', key, DELETING) end
  end
end

-- Deals with a cycle through the record at `depth`. It can only go whole, in one script.
local function take_cycle(depth)
  finder.work = 0
  local records, refusal = finder.closure(path[depth].shard, path[depth].id, {})
  if refusal then return refusal end
  for _, record in ipairs(step == REMOVE and records or {}) do remove_record(record.shard, record.id) end
  cut(depth - 1)
  finder.work = math.huge
end

-- Goes down to a referrer of the last record, or if it has none, is done with that record.
local function advance()
  local record = path[#path]
  -- What was removed is no longer in the way, so this starts again and misses no referrer that came late.
  if step == REMOVE and not record.is_passing then record.number = nil end
  local found, refusal = finder.next_referrer(record, step == SURVEY)
  record.is_passing, finder.work = found == false, finder.work + 1
  if refusal or found == false then return refusal end
  if not found then
    if step == REMOVE then remove_record(record.shard, record.id) end
    if step == SURVEY and record.number then
      is_finished[key_of(record)] = true
      table.insert(finished, { record.shard.name, record.id })
    end
    return cut(#path - 1)
  end
  if found.rule == RESTRICT then return { REFERENCED, found.shard.name, found.id } end
  if depth_of[key_of(found)] then return take_cycle(depth_of[key_of(found)]) end
  if step == REMOVE then record.is_marked = record.is_marked or mark(key_of(record)) end
  if not is_finished[key_of(found)] then push(found) end
end

local depth = nil
for at = first_record, #ARGV, 5 do
  local name, id, via, number, after = unpack(ARGV, at, at + 4)
  local shard = finder.beside(home, name)
  -- Since the last call, a record may have been changed to refer to another.
  if not depth and via ~= '' and not call('ZSCORE', shard.index, via) then depth = #path end
  push({ shard = shard, id = id, via = via, number = tonumber(number), after = after })
end
cut(step == RELEASE and 0 or depth or #path)

local refusal = nil
if step ~= RELEASE and has_key(home, root) then
  local expected = options ~= '' and cmsgpack.unpack(options)
  local key = home.records .. root
  if why_not_as_expected({ kind = DELETE, exists = true, key = key, expected = expected }) then
    refusal = { CHANGED, '', '' }
  elseif step == REMOVE then
    mark(key)
  end
end
while #path > 0 and not refusal and finder.work <= SCRIPT_WORK do refusal = advance() end

local records, changed = {}, {}
for at, record in ipairs(path) do
  records[at] = { record.shard.name, record.id, record.via, tostring(record.number or ''), record.after or '' }
end
close_shard(home)
for _, shard in ipairs({ home, unpack(finder.close()) }) do
  if shard.changed then table.insert(changed, { shard.name, shard.listing or '' }) end
end
return { records, refusal or {}, changed, finished }
