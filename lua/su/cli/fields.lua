--- What `fetch --select` and `--extract` write in place of a page's body.
local json = require "su.json"
local messages = require "su.util.messages"
local options = require "su.util.options"
local suspicion = require "su.cli.suspicion"
local tasks = require "su.runtime.tasks"

local PRODUCT_FIELDS = { "name", "price", "currency", "availability", "sku", "gtin", "brand", "image", "source" }

local LINK_ATTRIBUTES = { href = true, src = true }

---@class su.Selection: su.Suspect
---@field field string
---@field css string
---@field attribute? string
---@field has_matched? boolean In this run.
---@field has_worked? boolean In an earlier one.

---@class su.Fields
---@field names string[] In the order of their columns.
---@field private selections su.Selection[]
---@field private product_fields string[] Those that no selector fills.
---@field private wants_product boolean
---@field private pages integer
---@field private without_price integer
local Fields = {}
Fields.__index = Fields

--- Reads "NAME=CSS" or "NAME=CSS@attribute". Scrapy's "::attr(href)" and "::text" are understood too.
---@param text string
---@return su.Selection
local function read_selection(text)
  local field, rest = text:match("^%s*([^=%[#]-)%s*=%s*(.*%S)")
  if not field or field == "" then
    options.misuse("--select takes NAME=CSS, such as price=.price or link=a@href, not " .. messages.describe(text))
  end
  local css, attribute = rest:match("^(.*[^\\])@([%w_:.-]+)$")
  if not css then
    css, attribute = rest:match("^(.*)::attr%(([%w_:.-]+)%)$")
  end
  css = css or rest:gsub("::text$", "")
  local empty = require("su.html").parse("")
  local valid, problem = pcall(empty.first, empty, css)
  if not valid then
    options.misuse(("--select %s: %s"):format(field, problem))
  end
  return { name = "--select " .. field, is_field = true, field = field, css = css, attribute = attribute }
end

---@param selects string[]
---@param extract? string
---@param taken table<string, boolean> The names that a record has anyway.
---@return su.Fields
function Fields.new(selects, extract, taken)
  if extract and extract:lower() ~= "product" then
    options.misuse(messages.unknown("thing to extract", extract, { product = true }))
  end
  local self = { names = {}, selections = {}, wants_product = extract ~= nil, pages = 0, without_price = 0 }
  self.product_fields = {}
  local is_selected = {}
  for index, text in ipairs(selects) do
    local selection = read_selection(text)
    if taken[selection.field] or is_selected[selection.field] then
      options.misuse(("a record has a field %s already; give --select another name"):format(selection.field))
    end
    self.selections[index], self.names[index], is_selected[selection.field] = selection, selection.field, true
  end
  for _, name in ipairs(extract and PRODUCT_FIELDS or {}) do
    if not is_selected[name] then
      table.insert(self.names, name)
      table.insert(self.product_fields, name)
    end
  end
  return setmetatable(self, Fields)
end

---@param document su.Node
---@param selection su.Selection
---@return string?
local function value_of(document, selection)
  if LINK_ATTRIBUTES[selection.attribute] then
    local node = document:first(selection.css)
    return node and (node:link(selection.attribute) or node:attr(selection.attribute))
  end
  return document:get(selection.css, selection.attribute)
end

---@param selection su.Selection
---@param timelines? su.Timelines
---@return boolean
local function has_worked(selection, timelines)
  if selection.has_worked == nil then
    selection.has_worked = timelines ~= nil and (timelines:fact("fields") or {})[selection.field] ~= nil
  end
  return selection.has_matched or selection.has_worked == true
end

--- Adds the page's fields to its record, with null for those that it lacks. A selector wins over the product.
---@param page su.CrawlPage
---@param record table
---@param may_be_wall boolean
function Fields:fill(page, record, may_be_wall)
  local document, visit = page:html(), assert(tasks.running()).context
  local crawl, values, matches = visit.crawl, {}, {}
  local product = self.wants_product and document:product()
  for _, name in ipairs(self.names) do
    values[name] = product and product[name] or json.null
  end
  for index, selection in ipairs(self.selections) do
    matches[index] = value_of(document, selection)
    values[selection.field] = matches[index] or values[selection.field]
  end
  for name, value in pairs(values) do
    record[name] = value
  end
  local timelines = crawl.job.history and crawl.job.history.timelines
  local yield = { values = values, product_fields = self.product_fields, timelines = timelines }
  if self.wants_product then
    yield.has_product = product ~= nil
  end
  local wall = may_be_wall and suspicion.of_fields(page, document, yield)
  local is_likely_wall = wall and visit:suspect(wall)
  for index, selection in ipairs(self.selections) do
    selection.has_matched = selection.has_matched or matches[index] ~= nil
    -- Neither a wall nor a product that is sold out says anything against a selector that is known to work.
    local is_excused = has_worked(selection, timelines)
      and (is_likely_wall or not selection.has_matched and suspicion.says_sold_out(document))
    if not is_excused then
      crawl:watch_for_mistake(selection,
        not matches[index] and "nothing matches " .. messages.describe(selection.css) or nil)
    end
  end
  if not is_likely_wall then
    self.pages = self.pages + 1
    self.without_price = self.without_price + (self.wants_product and record.price == json.null and 1 or 0)
  end
end

--- What the user would otherwise find out only from the output.
---@return string[]
function Fields:warnings()
  local lines = {}
  for _, selection in ipairs(self.pages > 0 and self.selections or {}) do
    lines[#lines + 1] = not selection.has_matched and selection.name .. " has matched on no page" or nil
  end
  if self.without_price > 0 then
    table.insert(lines, ("no price was found on %d of %d pages"):format(self.without_price, self.pages))
  end
  return lines
end

return Fields
