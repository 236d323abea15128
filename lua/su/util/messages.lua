--- Words for messages.
local messages = {}

---@param value string
---@param controls string
---@return string
local function without(value, controls)
  value = value:gsub(controls, " "):gsub("\194[\128-\159]", " ")
  return (value:gsub("(://[^/?#%s:]*:)[^/?#%s]*@", "%1***@"))
end

--- One line with no control characters, so that scraped text cannot steer a terminal or forge a log entry. A URL's
--- password is left out.
---@param value any
---@return string
function messages.printable(value)
  return without(tostring(value), "[%z\1-\31\127]")
end

--- The same, but keeping tabs and line breaks.
---@param value any
---@return string
function messages.printable_lines(value)
  return without(tostring(value), "[%z\1-\8\11-\31\127]")
end

--- Cuts between characters.
---@param value string
---@param length integer
---@return string
function messages.shorten(value, length)
  return #value <= length and value or value:sub(1, length):gsub("[\192-\255][\128-\191]*$", "") .. "..."
end

--- A value as a message quotes it.
---@param value any
---@return string
function messages.describe(value)
  if type(value) == "string" then
    return '"' .. messages.shorten(messages.printable(value), 80) .. '"'
  end
  return (type(value) == "table" or type(value) == "function") and "a " .. type(value) or tostring(value)
end

--- Such as "1 page" and "2 pages".
---@param count number
---@param noun string
---@return string
function messages.counted(count, noun)
  return ("%.14g %s%s"):format(count, noun, count == 1 and "" or "s")
end

---@param set table
---@return string[]
function messages.sorted_keys(set)
  local keys = {}
  for key in pairs(set) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    return tostring(a) < tostring(b)
  end)
  return keys
end

---@param a string
---@param b string
---@return integer
local function edit_distance(a, b)
  local row = {}
  for j = 0, #b do
    row[j] = j
  end
  for i = 1, #a do
    local diagonal = row[0]
    row[0] = i
    for j = 1, #b do
      diagonal, row[j] = row[j], math.min(row[j] + 1, row[j - 1] + 1, diagonal + (a:byte(i) == b:byte(j) and 0 or 1))
    end
  end
  return row[#b]
end

--- Says that `name` is no key of `known`, with the likeliest one, or else all of them.
---@param what string
---@param name any
---@param known table<string, any>
---@return string
function messages.unknown(what, name, known)
  local names, typed = messages.sorted_keys(known), tostring(name):lower():sub(1, 60)
  local best, best_distance = nil, math.max(2, #typed / 3) + 0.1
  for _, candidate in ipairs(names) do
    local distance = #typed > 3 and candidate:find(typed, 1, true) and 2 or edit_distance(typed, candidate:lower())
    if distance < best_distance then
      best, best_distance = candidate, distance
    end
  end
  local help = best and ('did you mean "%s"?'):format(best) or "known: " .. table.concat(names, ", ") .. "."
  return ("unknown %s %s; %s"):format(what, messages.describe(name), help)
end

return messages
