--- A rule of `su-lua changes --when`, such as `price<-10%`.
local amounts = require "su.history.amounts"
local messages = require "su.util.messages"
local options = require "su.util.options"

local FORMS = "write one like price<-10%, price>+5%, price<50 or availability"

---@type table<string, fun(a: number, b: number): boolean>
local COMPARISONS = {
  ["<"] = function(a, b) return a < b end,
  ["<="] = function(a, b) return a <= b end,
  [">"] = function(a, b) return a > b end,
  [">="] = function(a, b) return a >= b end,
}

---@class su.WhenRule
---@field private text string
---@field private field string
---@field private compare? fun(a: number, b: number): boolean Without one, any change of the field will do.
---@field private bound number
---@field private is_percent boolean
local Rule = {}
Rule.__index = Rule

---@param text string
---@param cause string
local function refuse(text, cause)
  options.misuse(("--when %s: %s"):format(messages.describe(text), cause))
end

--- Raises if it is no rule.
---@param text string
---@return su.WhenRule
function Rule.read(text)
  local field, operator, rest = text:match("^%s*([^<>=!]-)%s*([<>=!]+)%s*(.-)%s*$")
  local self = setmetatable({ text = text, field = field or text:match("^%s*(.-)%s*$") }, Rule)
  if self.field == "" then
    refuse(text, "it names no field; " .. FORMS)
  elseif not operator then
    return self
  end
  local sign, digits, percent = rest:match("^([+-]?)%s*(%d*%.?%d+)%s*(%%?)$")
  self.compare, self.is_percent = COMPARISONS[operator], percent == "%"
  if not self.compare then
    refuse(text, ("%s is not one of <, <=, > and >=; %s"):format(operator, FORMS))
  elseif not digits then
    refuse(text, (rest == "" and "it has no number" or messages.describe(rest) .. " is not a number such as 49.90")
      .. "; " .. FORMS)
  end
  self.bound = tonumber(sign .. digits) --[[@as number]]
  if self.is_percent and sign == "" and operator:find("<") and self.bound ~= 0 then
    refuse(text, ("a percentage needs its sign: a drop of more than %s%% is %s<-%s%%"):format(digits, field, digits))
  elseif not self.is_percent and (sign == "+" or sign == "-" and field:lower():find("price")) then
    refuse(text, "with a sign it must be a percentage; " .. FORMS)
  end
  return self
end

--- Raises if no row could ever match. The field may be written in any letter case.
---@param fields table<string, boolean> Those of the rows, and whether each has had an amount; see `su.history.amounts`.
function Rule:check(fields)
  for _, name in ipairs(fields[self.field] == nil and messages.sorted_keys(fields) or {}) do
    self.field = name:lower() == self.field:lower() and name or self.field
  end
  if fields[self.field] == nil then
    refuse(self.text, messages.unknown("field", self.field, fields))
  elseif self.compare and not fields[self.field] then
    refuse(self.text, ("%s holds no numbers; --when %s tells of any change to it"):format(self.field, self.field))
  end
end

--- Only a changed or added row can match.
---@param record table
---@return boolean
function Rule:matches(record)
  local value = (record.change == "changed" or record.change == "added") and record.new and record.new[self.field]
  if not self.compare then
    return record.change == "changed" and value ~= nil
  end
  local number = self.is_percent and (record.percent or {})[self.field]
    or not self.is_percent and amounts.of(self.field, value)
  return number and self.compare(number, self.bound) or false
end

return Rule
