-- Registers the caller's indexes, and makes the registry outlive the table's records.
--
-- ARGV  layout; signature; descriptions
--
-- Gives the schema key's fields and values.
-- luacheck: read globals t call survey register list_table

if t.fits ~= ARGV[2] then register(t, survey(t, ARGV[1], ARGV[2], ARGV[3])) end
if call('HSET', t.schema, 'kept', 1) == 1 then call('PERSIST', t.schema) end
list_table(t, 'inf')
return call('HGETALL', t.schema)
