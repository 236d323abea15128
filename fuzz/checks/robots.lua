-- robots.txt decides as a naive reading of RFC 9309 does, however its lines end and a path's letters are spelled.
-- The first line is a path, and the rest is the file.
local Rules = require "su.direct.rules"
local robots = require "su.direct.robots"

local AGENT = "su-lua/1.0"
local MOST_PATHS, LONGEST_NAIVE_FILE = 4, 2000

-- Text that has only one spelling.
local function is_plain(text)
  return text:find("^[%w/?=&*$_-]*$")
end

-- Follows every way in which the pattern can have got so far.
local function matches(pattern, path)
  local body = pattern:gsub("%$$", "")
  local reached = { [0] = true }
  for character in body:gmatch(".") do
    local further = {}
    for at = 0, #path do
      if character == "*" then
        further[at] = reached[at] or further[at - 1]
      else
        further[at] = reached[at - 1] and path:sub(at, at) == character or nil
      end
    end
    reached = further
  end
  return reached[#path] or body == pattern and next(reached)
end

-- Nil where spelling would matter.
local function naive_verdict(file, path)
  local token, longest, allowed = "*", -1, true
  for _, group in ipairs(file.groups) do
    token = group.agents["su-lua"] and "su-lua" or token
  end
  for _, group in ipairs(file.groups) do
    for _, rule in ipairs(group.agents[token] and group.rules or {}) do
      if not is_plain(rule.pattern) then
        return nil
      elseif (#rule.pattern > longest or #rule.pattern == longest and rule.allow) and matches(rule.pattern, path) then
        longest, allowed = #rule.pattern, rule.allow
      end
    end
  end
  return allowed
end

-- The given one, and some that come near the rules.
local function paths_for(file, given)
  local paths = { "/" .. given }
  for _, rule in ipairs(file.groups[1].rules) do
    if #paths < MOST_PATHS then
      table.insert(paths, "/" .. rule.pattern:gsub("^/", ""):gsub("%$$", ""):gsub("%*", { ["*"] = given:sub(1, 3) }))
    end
  end
  return paths
end

return function(bytes)
  local given, text = bytes:match("^([^\n#]*)(.*)")
  text = "User-agent: *\n" .. text
  local file = robots.parse(text)
  local rules, with_other_ends = Rules.new(file, AGENT), Rules.new(robots.parse((text:gsub("\n", " \r"))), AGENT)
  assert(rules.delay >= 0 and rules.delay <= 60)
  for _, path in ipairs(paths_for(file, given)) do
    local verdict = rules:allows(path)
    assert(verdict == with_other_ends:allows(path), "the ends of lines matter")
    if #bytes < LONGEST_NAIVE_FILE and path ~= "/robots.txt" then
      assert(verdict == rules:allows("/x/.." .. path), "dots get past a rule")
      assert(verdict == rules:allows((path:gsub("x", "%%78"))), "an escape gets past a rule")
      assert(not is_plain(path) or naive_verdict(file, path) ~= not verdict, "the naive reading differs")
    end
  end
end
