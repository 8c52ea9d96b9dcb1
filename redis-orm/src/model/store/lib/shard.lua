-- One shard of a table and its records' keys. docs/storage/models.md describes the format.
--
-- The server makes every top-level function anew at each call. So a helper that few calls need is defined inside
-- the function that uses it, in all the model's scripts.

local call, find, sub = redis.call, string.find, string.sub

-- About how many index members one script removes or reads before it lets other clients in.
local SCRIPT_WORK = 1500

-- Handling this many bytes takes about as long as handling one index member.
local BYTES_PER_WORK = 500

-- A whole number as text. Lua's own conversion keeps only 14 digits.
local function digits(number)
  return string.format('%.0f', number)
end

-- Reads a shard's schema key. It also says whether the shard is stored in another layout than `layout`.
-- A script that has read the clock passes `now`. Otherwise it is read here, if any record has a deadline.
--
-- The result has the names of the shard's keys, the time, and these fields of the schema key:
--   layout     unset if the shard has no keys
--   fits       the signature of a program that has exactly the registered indexes, all ready
--   ends       set while any record has a deadline
--   mixed      set once a writer has lacked an index
--   evictable  set once a writer has let the server evict records
--   wide       set once a record has had very many bytes of index entries
--   watched    set while a cache follows the shard; whatever changes a record or a deadline calls `note_change`
--   referrers  the relations that refer to this table
-- A function that adds or removes a record or a deadline sets `changed` for `close_shard`, and one that adds a
-- deadline also sets `timed`.
local function open_shard(schema, layout, now)
  local stem = sub(schema, 1, -#SCHEMA_KEY - 1)
  local fields = call('HMGET', schema, 'layout', 'fits', 'ends', 'mixed', 'evictable', 'wide', WATCHED, 'referrers')
  local stored, fits, ends, mixed, evictable, wide = fields[1], fields[2], fields[3], fields[4], fields[5], fields[6]
  if ends and not now then
    local time = call('TIME')
    now = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return {
    stem = stem, schema = schema, index = stem .. INDEX_KEY, memos = stem .. MEMOS_KEY,
    deadlines = stem .. DEADLINES_KEY, records = stem .. RECORD_KEY, now = now,
    layout = stored, fits = fits, ends = ends, mixed = mixed, evictable = evictable, wide = wide, changed = false,
    watched = fields[7], referrers = fields[8],
  }, stored and stored ~= layout
end

local function has_key(shard, id)
  return call('EXISTS', shard.records .. id) == 1
end

-- Runs a command that reads a hash. It gives nil if the key holds another type, where `call` would end the script.
local function read_hash(...)
  local reply = redis.pcall(...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if not find(reply.err, '^WRONGTYPE') then error(reply) end
  return nil
end

-- The texts of a record's `fields`, packed as `Row::from_packed` reads them.
local function packed_record(shard, id, fields)
  -- A query calls this for every row, and `read_hash` would copy the arguments once more.
  local texts = redis.pcall('HMGET', shard.records .. id, unpack(fields))
  if texts.err and not find(texts.err, '^WRONGTYPE') then error(texts) end
  return texts.err and NOT_A_HASH or cmsgpack.pack(texts)
end

-- Runs a variadic command in pieces that `unpack` can take.
local function call_in_pieces(command, key, list)
  local size = #list
  for from = 1, size, 4000 do
    call(command, key, unpack(list, from, size - from < 4000 and size or from + 3999))
  end
end
