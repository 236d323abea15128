--- Whether a page of `fetch` may be a wall: what a site shows in place of the page that was asked for.
local Template = require "su.request.template"
local cells = require "su.compare.cells"
local check = require "su.request.check"
local core = require "su.core"
local errors = require "su.errors"
local identity = require "su.request.identity"
local json = require "su.json"
local messages = require "su.util.messages"
local set_of = require "su.util.set_of"

local suspicion = {}

--- The last part of a path, or the first of a site's name, that stands between a visitor and any page.
local GATES = set_of [[
  login log-in log_in logon signin sign-in sign_in consent cookie-consent cookiewall captcha maintenance
]]

local HOME_PAGES = { "^/?$", "^/%l%l/?$", "^/%l%l[-_]%a%a/?$", "^/index%.%l+$", "^/home/?$" }

--- A word with a digit that is at least so long may be a time or a reference, which a wall changes for each visitor.
--- On a page that has lost its row's values, any number may be one, such as a place in a queue.
local SHORTEST_REFERENCE = 5

local LONGEST_PHRASE, LONGEST_SENTENCE = 50, 160

local HINT = "Look at it with su-lua show. If the site is back, --refetch-failed buys it again. If the page is good,"
  .. " say with --expect what a good one has."
local SHELL_HINT = "The page is an empty shell that needs a browser. Allow one with --routes all."

---@param url string
---@return string site
---@return string path
---@return string query
local function parts_of(url)
  local path, query = url:match("^%a+://[^/?#]*([^?#]*)([^#]*)")
  return (Template.site_of(url) or ""):gsub("^www%.", ""), (path or ""):lower(), query or ""
end

---@param url string
---@return "gate"|"home"|nil
local function role_of(url)
  local site, path, query = parts_of(url)
  if GATES[site:match("^[^.]*")] or GATES[path:match("([^/.]+)[^/]*/?$") or ""] then
    return "gate"
  end
  for _, pattern in ipairs(query == "" and HOME_PAGES or {}) do
    if path:find(pattern) then
      return "home"
    end
  end
end

--- The login, the consent form or the site's own home page, if the request was redirected there from another page.
---@param page su.Page
---@return string?
local function gate_of(page)
  local role = page.final_url ~= page.url and role_of(page.final_url)
  local is_own_site = parts_of(page.url) == parts_of(page.final_url)
  local is_detour = role and not role_of((page.url:gsub("%?utm_.*", ""))) and (role == "gate" or is_own_site)
  return is_detour and page.final_url:match("^[^?#]*") or nil
end

--- A digest of the page's words. The headings count as they are, since those of two products may differ in a number.
---@param page su.Page
---@param document su.Node
---@param shortest_reference integer
---@return string
local function likeness_of(page, document, shortest_reference)
  local site, path = parts_of(page.url)
  local text = (document:get("body") or ""):gsub("%S+", function(word)
    local is_own_address = #path > 1 and word:lower():find(path, 1, true)
    local is_price = shortest_reference > 1 and word:find("%d[.,]%d%d%f[%D]")
    return (is_own_address or #word >= shortest_reference and word:find("%d") and not is_price) and "" or nil
  end)
  return core.digest(json.encode { site, document:get("title") or "", document:get("h1") or "", text })
end

--- A link is the menu's, and what is said of a page or is merely "unavailable" may be said of the whole site.
---@param document su.Node
---@return boolean
function suspicion.says_sold_out(document)
  local phrases, words = require "su.extract.phrases", require "su.extract.words"
  for _, node in ipairs(document:select("body, body *")) do
    local text = node:own_text()
    local spaced = #text <= LONGEST_SENTENCE and words.spaced(text) or ""
    local is_of_product = spaced:find(" product ") or spaced:find(" item ")
    local is_plain = #text <= LONGEST_PHRASE and not (spaced:find(" unavailable ") or spaced:find(" page "))
    if (is_of_product or is_plain) and phrases.sold_out(spaced) and not node:closest("nav, a[href]") then
      return true
    end
  end
  return false
end

--- Whether it is about a product that cannot be had, or still has the name of the row's product as its heading.
---@param document su.Node
---@param last table<string, any>
---@return boolean
local function is_of_sold_out_product(document, last)
  local words, heading = require "su.extract.words", document:get("h1") or ""
  return type(last.name) == "string" and select(2, words.compare(last.name, { words.set(heading) })) == 1
    or suspicion.says_sold_out(document)
end

---@param page su.Page
---@param reason string
---@param heading? string
---@return su.Error
local function error_of(page, reason, heading)
  local where = page.final_url ~= page.url and "it was redirected to " .. page.final_url:match("^[^?#]*")
    or (heading or "") ~= "" and "it says " .. messages.describe(heading) or nil
  return errors.new {
    kind = "unexpected",
    code = errors.WALL,
    message = reason .. (where and "; " .. where or ""),
    hint = check.is_shell(page.body) and SHELL_HINT or HINT,
    url = page.url,
    status = page.status,
    provider = page.provider,
    route = page.route,
    time = require("su.util.feed_dates").format(page.fetched_at),
    attempts = page.attempts,
    request_id = page.request_id,
    billed = page.credits > 0,
    retryable = false,
  }
end

--- For a `fetch` that asks for no fields.
---@param page su.Page
---@return su.Wall?
function suspicion.of_page(page)
  local gate = gate_of(page)
  return gate and { likeness = core.digest(gate), err = error_of(page, "many URLs lead to one place") } or nil
end

--- What the page has of the fields, and what its row had.
---@class su.Yield
---@field values table<string, any> With null for those that it lacks.
---@field product_fields string[] Those that only a product fills.
---@field has_product? boolean If one was looked for.
---@field timelines? su.Timelines

--- Whether the page has no value, or has lost some and kept none of the others.
---@param values table<string, any>
---@param last table<string, any>
---@param is_gate boolean There, even a value for every field is not the row's.
---@return boolean
local function lacks_its_fields(values, last, is_gate)
  local has_any, has_lost = false, is_gate and next(last) ~= nil
  for name, value in pairs(values) do
    if value == json.null or value == "" then
      has_lost = has_lost or last[name] ~= nil
    elseif name ~= "currency" and cells.same(value, last[name]) then
      return false
    else
      has_any = true
    end
  end
  return has_lost or not has_any
end

---@param page su.Page
---@param document su.Node
---@param yield su.Yield
---@return su.Wall?
function suspicion.of_fields(page, document, yield)
  local gate, is_complete = gate_of(page), true
  for _, value in pairs(yield.values) do
    is_complete = is_complete and value ~= json.null and value ~= ""
  end
  if not gate and (is_complete or yield.has_product) then
    return nil
  end
  local last = yield.timelines and yield.timelines:last_values(identity.of_link(page.url)) or {}
  local had_product = false
  for _, name in ipairs(not yield.has_product and (yield.values.price or json.null) == json.null
    and yield.product_fields or {}) do
    had_product = had_product or last[name] ~= nil
  end
  if not (had_product or lacks_its_fields(yield.values, last, gate ~= nil)) then
    return nil
  elseif not gate and (yield.has_product == nil and document:product() or is_of_sold_out_product(document, last)) then
    return nil
  end
  local heading = document:get("h1") or document:get("title") or document:get("body")
  if had_product then
    return { err = error_of(page, "the page had a product, and now has none", heading) }
  end
  local likeness = gate and core.digest(gate) or likeness_of(page, document, next(last) and 1 or SHORTEST_REFERENCE)
  local reason = "many URLs give this same page, which does not have the fields"
  return { likeness = likeness, err = error_of(page, reason, heading) }
end

return suspicion
