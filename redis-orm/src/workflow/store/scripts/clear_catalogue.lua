-- Removes the catalogue, unless a graph was registered since it was marked.
-- ARGV: layout, the mark. Gives the number of keys removed.

-- include workflow/store/lib/partition.lua

if layout and call('HGET', stem, 'clearing') ~= ARGV[2] then
  return 0
end
return call('UNLINK', stem, stem .. ':workers', stem .. ':workers:until', stem .. ':workers:ids')
