-- Creates, changes, reindexes and deletes records, with their index members. Every op is checked before
-- the first is applied.
--
-- KEYS   the schema key of each section's shard
-- ARGV   the mode, and then for each section
--          packed: the layout; the writer's signature; whether any op stores; whether any gives a deadline;
--                  whether the writer allows eviction; if it stores, any relations
--          the descriptions of the writer's indexes, or ''
--          packed: each op's id and its record's new memo
--          packed: each op's kind, its list of unique entries and its options
--          packed: the scores and index members of all the ops if they are plain creates, or else ''
--          and for each op, packed: the names and texts of the fields to set
--        and last, if there are letters for an outbox, the arguments of the HSET that stores them
-- Reply  a list of notes, each {the op's position from 0, a code, a detail, the holder of a unique value}

-- include model/write/lib/create.lua

-- This comes first, so that it does not pay for defining the functions below.
if ARGV[6] ~= '' and create_plainly() then return {} end

-- include model/write/lib/check.lua
-- include model/write/lib/apply.lua
-- include model/write/lib/relations.lua

-- Reads the ops of the section whose arguments start at `at`. The first has this `position`. An op has
--   memo            the record's new memo
--   unique_entries  the entries that no other record may have
--   sets            the packed names and texts of the fields to set
-- These are false or nil if the op has none:
--   expected        the version that the record must have, or a list of fields' names and texts
--   ttl, renews     the record's lifetime in milliseconds, or as a string its deadline; and whether a record that
--                   exists gets it too
--   removes         the names of the fields to remove
--   keeps           the labels under which the record keeps the entries that it has
--   defaults        the defaults to store, each {field, text, label}
-- `check_section` sets `old_memo` and `exists`.
local function read_ops(shard, at, position)
  local ops, memos, details = {}, { cmsgpack.unpack(ARGV[at + 2]) }, { cmsgpack.unpack(ARGV[at + 3]) }
  for n = 1, #memos / 2 do
    local id, kind, unique_entries, options = memos[2 * n - 1], unpack(details, 3 * n - 2, 3 * n)
    local expected, ttl, renews, removes, keeps, defaults
    if options ~= '' then expected, ttl, renews, removes, keeps, defaults = cmsgpack.unpack(options) end
    ops[n] = {
      position = position + n - 1, kind = kind, id = id, key = shard.records .. id,
      memo = memos[2 * n], unique_entries = unique_entries, sets = ARGV[at + 4 + n],
      expected = expected, ttl = ttl, renews = renews, removes = removes, keeps = keeps, defaults = defaults,
      old_memo = false, exists = false,
    }
  end
  return ops
end

-- Reads every section, and changes nothing. If the call cannot go on, it gives nil and the note that says why.
-- A section's shard has a `registry` unless the writer has exactly the registered indexes.
local function read_sections()
  local sections, at, position = {}, 2, 0
  for number = 1, #KEYS do
    local layout, signature, stores, expires, allows_eviction, relations = cmsgpack.unpack(ARGV[at])
    local descriptions = ARGV[at + 1]
    local shard, differs = open_shard(KEYS[number], layout, NOW)
    if differs then return nil, { position, OTHER_LAYOUT, shard.layout, '' } end
    if relations then shard.relations = relations end
    if stores and shard.fits ~= signature then
      shard.registry = compare_registry(shard, layout, signature, descriptions)
      local registers = #shard.registry.new > 0 or not shard.layout
      if registers and descriptions == '' then return nil, { position, DESCRIBE, '', '' } end
    end
    -- A key of the wrong type must end the script before it writes. A shard in use is spared these
    -- calls, since its first write, or its sweep, then meets the key before anything else is changed.
    local may_have_keys = shard.layout and (#KEYS > 1 or (expires and not shard.ends))
    if not shard.layout then
      -- A cache that follows an empty shard has no schema key to say so in.
      may_have_keys = call('EXISTS', shard.index, shard.deadlines, version_key(shard)) > 0
      shard.watched = may_have_keys
    end
    if may_have_keys then
      call('ZCARD', shard.index)
      call('ZCARD', shard.deadlines)
    end
    local ops = read_ops(shard, at, position)
    sections[number] = { shard = shard, ops = ops, passed = false, evictable = stores and allows_eviction }
    at, position = at + 5 + #ops, position + #ops
  end
  return sections, nil, at
end

local mode, notes = ARGV[1], {}

local sections, interruption, letters_at = read_sections()
if not sections then return { interruption } end

-- `clear` empties a scope's tables one by one. It would take only part of a transaction made meanwhile, and
-- could take a new referrer's target alone.
for at = 1, #sections do
  local scope = (mode == ALL or sections[at].shard.relations) and string.match(KEYS[at], '^[^{]*{/[^:}]*}')
  if scope and call('EXISTS', scope .. CLEARING_KEY) == 1 then
    return redis.error_reply('TRYAGAIN the scope is being cleared')
  end
end

local keeper
for at = 1, #sections do
  local shard = sections[at].shard
  keeper = keeper or (shard.relations or shard.referrers) and relation_keeper(sections, mode == ALL, notes)
end

for at = 1, #sections do
  local section = sections[at]
  section.passed = check_section(section.shard, section.ops, mode == ALL, notes, keeper)
end
if keeper and #notes == 0 then keeper.check_together() end
if mode == ALL then check_transaction_size(sections, notes) end

local applies = mode == EACH or (mode == ALL and #notes == 0)
if applies and ARGV[letters_at] then call('HSET', unpack(ARGV, letters_at)) end
if keeper and applies then keeper.remove_doomed() end
for at = 1, #sections do
  local section = sections[at]
  if applies and #section.passed > 0 then
    if section.evictable then allow_eviction(section.shard) end
    apply_section(section.shard, section.passed, notes)
  end
  close_shard(section.shard)
  if section.shard.listing then notes[#notes + 1] = { section.ops[1].position, LISTING, section.shard.listing, '' } end
end
if keeper then keeper.finish(applies) end
return notes
