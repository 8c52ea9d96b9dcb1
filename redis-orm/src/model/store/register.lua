-- Registers the caller's indexes, and makes the registry outlive the shard's records.
--
-- KEYS   the shard's schema key
-- ARGV   the layout; the caller's signature; the descriptions of its indexes
-- Reply  the fields and values of the schema key

-- include model/store/lib/registry.lua

local layout, signature, descriptions = ARGV[1], ARGV[2], ARGV[3]

local shard, differs = open_shard(KEYS[1], layout, NOW)
if differs then return shard.layout end

-- A cache that follows an empty shard has had no schema key to say so in.
if not shard.layout then call('UNLINK', version_key(shard)) end
if shard.fits ~= signature then store_registry(shard, compare_registry(shard, layout, signature, descriptions)) end
if call('HSET', shard.schema, 'kept', 1) == 1 then call('PERSIST', shard.schema) end
list_table(shard, 'inf')
return with_listing(shard, call('HGETALL', shard.schema))
