-- The methods that give a page's data as Lua values. What does the work loads on first use.
local native = require "su.native.html"

---@class su.Node
local Node = native.Node

---@param method string
---@param name any
local function check_name(method, name)
  if type(name) ~= "string" or name == "" then
    error(("%s takes a name, not %s"):format(method, name == "" and "an empty string" or type(name)), 3)
  end
end

---Returns the objects in the JSON-LD scripts: the outermost ones, or all of one type at any depth.
---@param type_name string? such as "Product"
---@return table[]
function Node:json_ld(type_name)
  if type_name ~= nil then
    check_name("json_ld", type_name)
  end
  return require("su.html.json_ld").read(self, type_name)
end

---Returns the data in `<script id=NAME>` or after `NAME =`, or nil if there is none.
---@param name string
---@return any
---@return string? problem if the name is there, but its value is not data
function Node:script_json(name)
  check_name("script_json", name)
  return require("su.html.script_json").read(self, name)
end

---Returns the rows of this table, or of the first one inside: by column name, or as lists if it has no header.
---@return table[]? rows
---@return string[]? names the columns, in order
function Node:table()
  local element = self:tag() == "table" and self or self:first("table")
  if not element then
    return nil
  end
  return require("su.html.tables").read(element)
end

---Returns the values by their labels, from definition lists, tables of two columns and lines such as "Colour: red".
---@return table<string, string>
function Node:pairs()
  return require("su.html.pairs").read(self)
end
