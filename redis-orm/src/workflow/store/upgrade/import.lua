-- Copies a page of one key of format 1 into a scope's partition, or ends the copying. Once it has ended, a
-- slower program's pages are ignored. Until then no worker sees the keys, so each page is safe to repeat.
-- ARGV: layout, then nothing to end it; or the key without its stem, a command, the length that a list must
--   have or '', and the command's arguments.

-- include workflow/store/lib/writes.lua

if call('HEXISTS', stem, 'upgraded') == 1 then
  return
elseif not ARGV[2] then
  call('HSET', stem, 'layout', ARGV[1], 'upgraded', '1')
  for _, lane in ipairs(call('ZRANGE', directory, '0', '-1')) do
    touched[lane] = true
  end
  commit()
elseif ARGV[4] == '' or call('LLEN', stem .. ARGV[2]) == tonumber(ARGV[4]) then
  call(ARGV[3], stem .. ARGV[2], unpack(ARGV, 5))
end
