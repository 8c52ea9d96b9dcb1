-- Stores the layout and graph definitions, in the catalogue or in a partition. That tells a `clear`
-- under way to leave the hash, by removing its mark.
-- ARGV: layout, then fields and values.

-- include workflow/store/lib/partition.lua

call('HDEL', stem, 'clearing')
return call('HSET', stem, 'layout', unpack(ARGV))
