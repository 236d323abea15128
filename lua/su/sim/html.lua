-- Writes pages, and reads them just well enough to imitate the APIs' output formats.

local ESCAPES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }
local ENTITIES = {}
for character, entity in pairs(ESCAPES) do ENTITIES[entity] = character end

local LINK = '<a%s[^>]-href="([^"]*)"[^>]*>([^<]*)</a>'

local html = { TYPE = "text/html; charset=utf-8", CLOSING = "</body>\n</html>\n" }

---@param text string
---@return string
function html.escape(text)
  return (text:gsub("[&<>\"']", ESCAPES))
end

local function unescape(text)
  return (text:gsub("&#?%w+;", ENTITIES))
end

---@param title string
---@return string # a page up to its content
function html.opening(title)
  return '<!DOCTYPE html>\n<html lang="en">\n<head><meta charset="utf-8"><title>' .. html.escape(title)
    .. "</title></head>\n<body>\n"
end

---@param title string
---@param content string
---@return string
function html.document(title, content)
  return html.opening(title) .. content .. html.CLOSING
end

---@param page string
---@return string
function html.title(page)
  return unescape(page:match("<title>([^<]*)") or "")
end

---@param page string
---@return { href: string, text: string }[]
function html.links(page)
  local links = {}
  for href, text in page:gmatch(LINK) do links[#links + 1] = { href = unescape(href), text = unescape(text) } end
  return links
end

---@param page string
---@return string
function html.text(page)
  local visible = page:gsub("<head>.-</head>", ""):gsub("<script.-</script>", ""):gsub("<[^>]*>", "")
  local lines = {}
  for line in visible:gmatch("%S[^\n]*") do lines[#lines + 1] = line .. "\n" end
  return unescape(table.concat(lines))
end

---@param page string
---@return string
function html.markdown(page)
  local function heading(level) return ("#"):rep(tonumber(level, 10)) .. " " end
  return html.text((page:gsub(LINK, "[%2](%1)"):gsub("<h([1-6])[^>]*>", heading)))
end

return html
