-- Copies a page of one key of format 1 into a scope's partition, or ends the copying. Once it has ended, a
-- slower program's pages are ignored. Until then no worker sees the keys, so each page is safe to repeat.
-- ARGV: layout, then nothing to end it; or the key without its stem, a command, for a list the name of the
--   page or else '', and the command's arguments. A page of a list is added only once.

-- include workflow/store/lib/writes.lua

local added_pages = stem .. ':upgrade'

if call('HEXISTS', stem, 'upgraded') == 1 then
  return
elseif not ARGV[2] then
  call('HSET', stem, 'layout', ARGV[1], 'upgraded', '1')
  call('UNLINK', added_pages)
  for _, lane in ipairs(call('ZRANGE', directory, '0', '-1')) do
    touched[lane] = true
  end
  commit()
elseif ARGV[4] == '' or call('SADD', added_pages, ARGV[4]) == 1 then
  call(ARGV[3], stem .. ARGV[2], unpack(ARGV, 5))
end
