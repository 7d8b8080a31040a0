// The layout, a stored format. Below the prefix:
//   values:TABLE, revisions:TABLE   hashes by key
//   index:TABLE                     a sorted set of the keys, for listings in byte order
//   expiry                          a sorted set of "TABLE/KEY" by the server's time in milliseconds
//   tables                          a set of the tables' names
//   head                            the latest revision
//   feed                            a stream with an entry for each revision, which names the one before it
//   writer:ID                       the number of the last request from that client
//   snapshot, snapshot:ID           while a backup runs: its revision and id, and a list of what was replaced since
// No record is a key of Redis's own, so that a table is listed without a scan of the database.

const PRELUDE = `
local prefix = ARGV[1]
local expiry = prefix .. 'expiry'
local time = redis.call('TIME')
local micros = time[1] * 1000000 + time[2]
local now = math.floor(micros / 1000)
local function digits(number) return string.format('%.0f', number) end
local function revisionOf(name, key)
  local revision = redis.call('HGET', prefix .. 'revisions:' .. name, key)
  if not revision then return '0' end
  local ends = redis.call('ZSCORE', expiry, name .. '/' .. key)
  if ends and tonumber(ends) <= now then return '0' end
  return revision, ends and ends - now
end
`;

/**
 * Takes the table, the bounds as for ZRANGEBYLEX and a limit. Gives each record's key, revision, value and, if it
 * expires, the milliseconds that it has left.
 */
export const READ = `${PRELUDE}
local name, from, to, limit = ARGV[2], ARGV[3], ARGV[4], tonumber(ARGV[5])
local found = {}
while #found < limit do
  local keys = redis.call('ZRANGEBYLEX', prefix .. 'index:' .. name, from, to, 'LIMIT', 0, digits(limit - #found))
  if #keys == 0 then break end
  for _, key in ipairs(keys) do
    local revision, left = revisionOf(name, key)
    if revision ~= '0' then
      found[#found + 1] = {key, revision, redis.call('HGET', prefix .. 'values:' .. name, key), left}
    end
  end
  from = '(' .. keys[#keys]
end
return found`;

/** How long a snapshot outlives a backup that has died. */
export const SNAPSHOT_MS = 30_000;

/** Takes the backup's id. Gives the revision of its snapshot, or nothing while another backup has one. */
export const FREEZE = `
local head = redis.call('GET', ARGV[1] .. 'head') or '0'
return redis.call('SET', ARGV[1] .. 'snapshot', head .. ' ' .. ARGV[2], 'NX', 'PX', ${SNAPSHOT_MS}) and head`;

/** Takes the backup's id, and the milliseconds that its snapshot is to last from now. Gives 0 if it has ended. */
export const RENEW = `
if string.match(redis.call('GET', ARGV[1] .. 'snapshot') or '', ' (.*)$') ~= ARGV[2] then return 0 end
redis.call('PEXPIRE', ARGV[1] .. 'snapshot:' .. ARGV[2], 2 * ARGV[3])
return redis.call('PEXPIRE', ARGV[1] .. 'snapshot', ARGV[3])`;

const FEED_ENTRIES = 2000;
const SWEPT_AT_ONCE = 1000;

/**
 * Takes the client's id and the request's number. Then, for each commit, the counts of its conditions and writes, three
 * arguments for each condition and five for each write. Gives 1 or 0 for each commit.
 */
export const COMMIT = `${PRELUDE}
-- A request that its client gave up on may still arrive, and must not undo what the client has written since.
local writer = prefix .. 'writer:' .. ARGV[2]
if tonumber(redis.call('GET', writer) or 0) >= tonumber(ARGV[3]) then return redis.error_reply('ERR overtaken') end
-- Redis refuses a script for lack of memory only at its first write, so none is left half done.
redis.call('SET', writer, ARGV[3], 'EX', 3600)

local frozen, backup = string.match(redis.call('GET', prefix .. 'snapshot') or '', '^(%d+) (.*)$')
local function preserve(name, key)
  if not frozen then return end
  local revision, left = revisionOf(name, key)
  if revision == '0' or tonumber(revision) > tonumber(frozen) then return end
  local list = prefix .. 'snapshot:' .. backup
  redis.call('RPUSH', list, name, key, redis.call('HGET', prefix .. 'values:' .. name, key), left and digits(left) or '')
  redis.call('PEXPIRE', list, ${2 * SNAPSHOT_MS})
end

local function remove(name, key)
  preserve(name, key)
  redis.call('HDEL', prefix .. 'values:' .. name, key)
  redis.call('HDEL', prefix .. 'revisions:' .. name, key)
  redis.call('ZREM', prefix .. 'index:' .. name, key)
  redis.call('ZREM', expiry, name .. '/' .. key)
end
for _, place in ipairs(redis.call('ZRANGEBYSCORE', expiry, 0, digits(now), 'LIMIT', 0, ${SWEPT_AT_ONCE})) do
  remove(string.match(place, '^([^/]*)/(.*)$'))
end

-- Taken from the clock, so that a server that has lost writes does not give their revisions out again.
local previous = redis.call('GET', prefix .. 'head') or '0'
local revision = digits(math.max(previous + 1, micros))
local outcomes, changes, at = {}, {}, 4
while at <= #ARGV do
  local conditions, writes, holds = tonumber(ARGV[at]), tonumber(ARGV[at + 1]), true
  at = at + 2
  for _ = 1, conditions do
    holds = holds and revisionOf(ARGV[at], ARGV[at + 1]) == ARGV[at + 2]
    at = at + 3
  end
  for _ = 1, writes do
    local kind, name, key, value, lifetime = unpack(ARGV, at, at + 4)
    at = at + 5
    if holds and kind == 'delete-prefix' then
      for _, each in ipairs(redis.call('ZRANGEBYLEX', prefix .. 'index:' .. name, '[' .. key, '(' .. key .. '\\255')) do
        remove(name, each)
      end
    elseif holds then
      changes[#changes + 1] = {name, key}
      if kind == 'delete' then remove(name, key) else
        preserve(name, key)
        redis.call('HSET', prefix .. 'values:' .. name, key, value)
        redis.call('HSET', prefix .. 'revisions:' .. name, key, revision)
        redis.call('ZADD', prefix .. 'index:' .. name, 0, key)
        redis.call('SADD', prefix .. 'tables', name)
        if lifetime == '' then redis.call('ZREM', expiry, name .. '/' .. key)
        else redis.call('ZADD', expiry, digits(now + lifetime), name .. '/' .. key) end
      end
    end
  end
  outcomes[#outcomes + 1] = holds and 1 or 0
end
if #changes > 0 then
  redis.call('SET', prefix .. 'head', revision)
  redis.call('XADD', prefix .. 'feed', 'MAXLEN', '~', ${FEED_ENTRIES}, revision .. '-0',
    'previous', previous, 'changes', cjson.encode(changes))
end
return outcomes`;
