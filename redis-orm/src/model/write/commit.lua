-- Creates, changes, reindexes and deletes records, with their index members. Every op is checked before
-- the first is applied.
--
-- KEYS   the schema key of each section's shard
-- ARGV   the mode, and then for each section
--          packed: the layout; the writer's signature; whether any op stores; whether any gives a deadline;
--                  whether the writer allows eviction; the number of ops; if it stores, any relations
--          the descriptions of the writer's indexes, or ''
--          and for each op, the seven arguments that `read_op` names
--        and last, if there are letters for an outbox, the arguments of the HSET that stores them
-- Reply  a list of notes, each {the op's position from 0, a code, a detail, the holder of a unique value}

-- include model/write/lib/create.lua

-- This comes first, so that it does not pay for defining the functions below.
if ARGV[4] == CREATE and ARGV[1] == EACH and create_plainly() then return {} end

-- include model/write/lib/check.lua
-- include model/write/lib/apply.lua
-- include model/write/lib/relations.lua

-- Reads the op whose arguments start at `at`.
--   memo            the record's new memo
--   unique_entries  the entries that no other record may have, joined by separators
--   sets            the packed names and texts of the fields to set
--   members         the packed scores and members that the memo stands for
-- These are false or nil if the op has none:
--   expected        the version that the record must have, or a list of fields' names and texts
--   ttl, renews     the record's lifetime in milliseconds, or as a string its deadline; and whether a record that
--                   exists gets it too
--   removes         the names of the fields to remove
--   keeps           the labels under which the record keeps the entries that it has
--   defaults        the defaults to store, each {field, text, label}
-- `check_section` sets `old_memo` and `exists`.
local function read_op(shard, at, position)
  local kind, id, memo, unique_entries, sets, options, members = unpack(ARGV, at, at + 6)
  local expected, ttl, renews, removes, keeps, defaults
  if options ~= '' then expected, ttl, renews, removes, keeps, defaults = cmsgpack.unpack(options) end
  return {
    position = position, kind = kind, id = id, key = shard.records .. id,
    memo = memo, unique_entries = unique_entries, sets = sets, members = members,
    expected = expected, ttl = ttl, renews = renews, removes = removes, keeps = keeps, defaults = defaults,
    old_memo = false, exists = false,
  }
end

-- Reads every section, and changes nothing. If the call cannot go on, it gives nil and the note that says why.
-- A section's shard has a `registry` unless the writer has exactly the registered indexes.
local function read_sections()
  local sections, at, position = {}, 2, 0
  for number = 1, #KEYS do
    local layout, signature, stores, expires, allows_eviction, count, relations = cmsgpack.unpack(ARGV[at])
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
    local ops = {}
    for n = 1, count do ops[n] = read_op(shard, at + 7 * n - 5, position + n - 1) end
    sections[number] = { shard = shard, ops = ops, passed = false, evictable = stores and allows_eviction }
    at, position = at + 2 + 7 * count, position + count
  end
  return sections, nil, at
end

local mode, notes = ARGV[1], {}

-- `clear` empties a scope's tables one by one, and would take only part of a transaction made meanwhile.
local scope = mode == ALL and string.match(KEYS[1], '^[^{]*{/[^:}]*}')
if scope and call('EXISTS', scope .. CLEARING_KEY) == 1 then
  return redis.error_reply('TRYAGAIN the scope is being cleared')
end

local sections, interruption, letters_at = read_sections()
if not sections then return { interruption } end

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
