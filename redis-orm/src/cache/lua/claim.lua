-- A reader that missed asks for the lease.
--
-- ARGV[5], ARGV[6]: the field and the content that the reader could not use, if it met any.
-- Returns 1 with the lease taken; 0 while a write is under way; {token} of another reader's lease;
-- or the content, if something new has been stored.
-- luacheck: read globals read field LEASE token HOLE is_being_written now is_list key
-- luacheck: read globals take_lease

local content = read(field)
local holder, deadline = string.match(content or '', '^' .. LEASE .. '(' .. string.rep('%w', #token) .. ')(%d+)$')

if content and not holder and content ~= HOLE and not (ARGV[5] and read(ARGV[5]) == ARGV[6]) then
  return content
end
if is_being_written() then return 0 end
if holder and tonumber(deadline) > now then return { holder } end

if is_list then redis.call('UNLINK', key) end
take_lease()
return 1
