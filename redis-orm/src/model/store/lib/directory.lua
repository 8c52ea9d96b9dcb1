-- The table's name in the directory of its namespace.

-- include common/lib/directory.lua
-- include model/store/lib/shard.lua

-- The directory's key and the table's escaped name, for the first shard of a table in a scope.
local function directory_of(shard)
  local head, name = string.match(shard.stem, '^([^}]*}:m):([^:]*):$')
  return head and head .. ':tables', name
end

-- Lists the table until the time `ends`, or removes its name if that is nil. At the root the directory is in
-- another slot, so this only sets `shard.listing`, for the client to act on.
local function list_table(shard, ends)
  local directory, name = directory_of(shard)
  if not directory and find(shard.stem, '{m:[^:}]*}:$') then
    local before, after = tonumber(shard.ends), tonumber(ends)
    local extends = before and after and before < after and after < math.huge
    shard.listing = (extends and EXTENDS or '') .. (ends or 0)
  end
  -- A directory that was overwritten with another type must not end a write halfway.
  if not directory or type(redis.pcall('ZADD', directory, ends or 0, name)) == 'table' then return end
  trim_directory(directory, shard.now)
end

-- A script's reply, in the form in which `Shards::run` finds the shard's `listing`.
local function with_listing(shard, reply)
  return shard.listing and { { ok = shard.listing }, reply } or reply
end
