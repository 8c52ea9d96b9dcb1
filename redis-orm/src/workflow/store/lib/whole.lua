-- Writing numbers for commands that take integers.

-- Some servers would write a number that ends in many zeros with an exponent.
local function whole(number)
  return string.format('%.0f', number)
end
