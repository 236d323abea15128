-- Resolves links. libcurl does the resolving; this file does the tidying that a browser does before and after.
local Recent = require "su.util.recent"
local site_name = require "su.util.site_name"
local native = require "su.native.html"
local percent = require "su.util.percent"

local url = {}

-- Schemes whose URLs have a host and a path. Any other, such as mailto:, is left as it is.
local HIERARCHICAL = { http = true, https = true, ftp = true, ws = true, wss = true, file = true }

-- What a browser escapes in each part. A percent sign is never escaped again.
local UNSAFE_IN_PATH = '[%c "<>^`{|}\128-\255]'
local UNSAFE_IN_QUERY = "[%c \"#'<>\128-\255]"
local UNSAFE_IN_FRAGMENT = '[%c "<>`\128-\255]'

---@param text string
---@return string
local function trim(text)
  local first = text:find("[^%c ]")
  return first and text:match(".*[^%c ]", first):gsub("[\t\n\r]", "") or ""
end

---@param text string
---@return string address, string query, string fragment the last two with their "?" and "#"
local function split(text)
  return text:match("^([^?#]*)([^#]*)(.*)")
end

local function unescape_dots(segment)
  local plain = segment:gsub("%%2[eE]", ".")
  return (plain == "." or plain == "..") and plain
end

local function unescape_byte(hex)
  return string.char(tonumber(hex, 16))
end

---@param origin string
---@return string
local function in_punycode(origin)
  if not origin:find("[%%\128-\255]") then
    return origin
  end
  local before, rest = origin:match("^(.*[/@])(.*)")
  local site, port = rest:match("^([^:]*)(.*)")
  return before .. site_name((site:gsub("%%([89a-fA-F]%x)", unescape_byte))) .. port
end

---@param address string
---@return string
local function tidy(address)
  address = address:gsub("\\", "/")
  local origin, path = address:match("^([%w+.:-]*//[^/]*)(.*)")
  path = percent.escape(path or address, UNSAFE_IN_PATH)
  path = path:find("%%2[eE]") and path:gsub("[^/]+", unescape_dots) or path
  -- Newer libcurl changes the letter case of escapes, so they are hidden from it until `untidy`.
  return in_punycode(origin or "") .. path:gsub("%%", "%%25")
end

---@param address string
---@return string
local function untidy(address)
  local before, host, path = address:match("^(.-//[^/]*@)([^/]*)(.*)")
  if not before then
    before, host, path = address:match("^(.-//)([^/]*)(.*)")
  end
  return before .. host:lower() .. path:gsub("%%25", "%%")
end

---@param address string
---@return string? scheme, string rest
local function split_scheme(address)
  local scheme, rest = address:match("^(%a[%w+.-]*):(.*)")
  return scheme and scheme:lower(), rest or address
end

---@param address string
---@return string?
local function resolve_whole(address)
  local resolved = native.resolve(tidy(address))
  return resolved and untidy(resolved)
end

---The pages of a folder share most of their links.
local known = Recent.new(2 ^ 19)

---@param base_address string
---@param address string a path that is not empty
---@return string?
local function resolve_path(base_address, address)
  local folder = base_address:match("^(%a+://[^/].*/)[%w_-][%w_.-]*$") or base_address
  local key = folder .. "\n" .. address
  local resolved = known:get(key, Recent.key_bytes)
  if resolved == nil then
    -- Without the prefix, libcurl takes the start of "12:30.html" for a scheme, and drops a slash from "..//a".
    resolved = native.resolve(tidy(base_address), (address:find("^[/\\]") and "" or "././") .. tidy(address))
    resolved = resolved and untidy(resolved) or false
    known:put(key, resolved, #key)
  end
  return resolved or nil
end

---Returns `reference` as an absolute URL, or nil if it is malformed, or is relative and `base` is of no use.
---@param base string?
---@param reference string
---@param query_charset string? iconv's name, if it is not UTF-8
---@return string?
function url.resolve_in(base, reference, query_charset)
  local scheme, rest = split_scheme(trim(reference))
  if scheme and not HIERARCHICAL[scheme] then
    return scheme .. ":" .. rest
  end
  local address, query, fragment = split(rest)
  if query_charset then
    query = require("su.native.charset").to_query(query, query_charset)
  end
  local base_address, base_query = split(trim(base or ""))
  local base_scheme = split_scheme(base_address)

  local resolved
  if address:find("^[/\\][/\\]") or (scheme and scheme ~= base_scheme) then
    scheme = scheme or base_scheme
    local whole = scheme == "file" and address or address:gsub("^[/\\]*", "//")
    resolved = scheme and resolve_whole(scheme .. ":" .. whole)
  elseif address == "" then
    resolved = resolve_whole(base_address)
    query = query == "" and base_query or query
  else
    resolved = resolve_path(base_address, address)
  end
  return resolved
    and resolved .. percent.escape(query, UNSAFE_IN_QUERY) .. percent.escape(fragment, UNSAFE_IN_FRAGMENT)
end

---The same for a page in UTF-8.
---@param base string?
---@param reference string
---@return string?
function url.resolve(base, reference)
  if type(reference) ~= "string" or (base ~= nil and type(base) ~= "string") then
    error("resolve takes a base URL (or nil) and a reference, as strings", 2)
  end
  return url.resolve_in(base, reference)
end

return url
