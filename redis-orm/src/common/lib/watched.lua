-- A table's part in being followed by caches. See common/watch.rs.
--
-- A shard has `stem` and `schema`, and is `watched` if its schema key has the field WATCHED.

local function version_key(shard)
  return shard.stem .. VERSION_KEY
end

-- Call it whenever a record or a deadline changes. It does nothing unless the shard has been read since the last time.
local function note_change(shard)
  if not shard.watched then return end
  shard.watched = false
  redis.call('UNLINK', shard.stem .. VERSION_KEY)
  redis.call('HDEL', shard.schema, WATCHED)
end
