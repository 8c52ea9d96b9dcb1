-- Stores the layout and graph definitions, in the catalogue or in a partition.
-- ARGV: layout, then fields and values.
-- luacheck: read globals call stem

return call('HSET', stem, 'layout', unpack(ARGV))
