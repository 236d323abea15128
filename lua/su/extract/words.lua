-- Compares short texts by their words.
local lower = require "su.util.lower"

local words = {}

local MAX_BYTES = 300
local NONE = {}

---The start of a text in lower case, with a space on each side of each word. Each Chinese or Japanese sign is a word.
---@param text string
---@return string
function words.spaced(text)
  text = lower(text:sub(1, MAX_BYTES))
  if text:find("[\194-\239]") then
    text = text:gsub("[\227-\233]..", " %0 ")
    text = (text .. " "):gsub("[\226\239]..", " "):gsub("\194.", " ")
  end
  return ((" " .. text .. " "):gsub("[^%w\128-\255]+", " "))
end

---@class su.WordSet
---@field has table<string, true>
---@field count integer

---@param text string
---@return su.WordSet
function words.set(text)
  local has, count = {}, 0
  for word in words.spaced(text):gmatch("[^ ]+") do
    count = count + (has[word] and 0 or 1)
    has[word] = true
  end
  return { has = has, count = count }
end

---Compares a name with the closest of some titles.
---@param name string
---@param titles su.WordSet[]
---@return number likeness from 0 to 1, where both have the same words
---@return number coverage the share of the name's words that are in a title
function words.compare(name, titles)
  local own, likeness, coverage = words.set(name), 0, 0
  for _, title in ipairs(own.count > 0 and titles or {}) do
    local shared = 0
    for word in pairs(own.has) do
      shared = shared + (title.has[word] and 1 or 0)
    end
    likeness = math.max(likeness, 2 * shared / (own.count + title.count))
    coverage = math.max(coverage, shared / own.count)
  end
  return likeness, coverage
end

---Makes a test for any of some phrases, which are given between commas. One that ends in * may end inside a word.
---@param list string
---@return fun(spaced: string): integer? position where the earliest of them starts
function words.finder(list)
  local by_start = {}
  for entry in list:gmatch("[^,]+") do
    local phrase = words.spaced(entry)
    phrase = entry:find("%*%s*$") and phrase:sub(1, -2) or phrase
    local start = phrase:sub(2, 3)
    by_start[start] = by_start[start] or {}
    table.insert(by_start[start], phrase)
  end
  return function(spaced)
    for at in spaced:gmatch("() ") do
      ---@cast at -string, +integer
      for _, phrase in ipairs(by_start[spaced:sub(at + 1, at + 2)] or NONE) do
        if spaced:sub(at, at + #phrase - 1) == phrase then
          return at
        end
      end
    end
  end
end

return words
