-- The table's name in the directory of its namespace.

-- include common/lib/directory.lua
-- include model/store/lib/shard.lua

-- The directory's key and the table's escaped name, if this shard's scripts keep the name there.
-- Only the first shard's do, and not at the root of a cluster, where the directory is in another slot.
local function directory_of(shard)
  local head, name = string.match(shard.stem, '^([^}]*}:m):([^:]*):$')
  if head then return head .. ':tables', name end
  head, name = string.match(shard.stem, '^([^{]*{m):([^:}]*)}:$')
  if head and not CLUSTER then return head .. '}:tables', name end
end

-- Lists the table until the time `ends`, or removes its name if that is nil.
local function list_table(shard, ends)
  local directory, name = directory_of(shard)
  -- A directory that was overwritten with another type must not end a write halfway.
  if not directory or type(redis.pcall('ZADD', directory, ends or 0, name)) == 'table' then return end
  trim_directory(directory, shard.now)
end
