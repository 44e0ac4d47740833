-- Ends the lease, and frees each hold that is still this operation's.
-- KEYS: leases, claim, holds...   ARGV: operation id

redis.call('ZREM', KEYS[1], ARGV[1])
redis.call('DEL', KEYS[2])
for i = 3, #KEYS do
  if redis.pcall('GET', KEYS[i]) == ARGV[1] then
    redis.call('DEL', KEYS[i])
  end
end
return 0
