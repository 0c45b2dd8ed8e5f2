-- Judges one maximum bid and logs it. Lots start at 1000, with steps of 100.
-- KEYS: the lot, its log. ARGV: paddle, amount, request.
-- Returns the result's number, and the lot's seq, price, leader and maximum.
local lot = redis.call('HMGET', KEYS[1], 'seq', 'price', 'leader', 'maximum')
local seq, price = tonumber(lot[1]) or 0, tonumber(lot[2]) or 900
local leader, maximum = tonumber(lot[3]) or 0, tonumber(lot[4]) or 0
local paddle, amount = tonumber(ARGV[1]), tonumber(ARGV[2])
local leading, outbid, too_low, not_higher = 1, 2, 4, 5

local result = leading
if paddle == leader then
  if amount <= maximum then return { not_higher, seq, price, leader, maximum } end
  maximum = amount
elseif amount < price + 100 then
  return { too_low, seq, price, leader, maximum }
elseif amount <= maximum then
  result, price = outbid, math.min(maximum, amount + 100)
else
  price, leader, maximum = math.min(amount, math.max(maximum, price) + 100), paddle, amount
end
seq = seq + 1
redis.call('HSET', KEYS[1], 'seq', seq, 'price', price, 'leader', leader, 'maximum', maximum)
redis.call('RPUSH', KEYS[2], table.concat(ARGV, ' '))
return { result, seq, price, leader, maximum }
