-- XML gives the same events however it is cut, and as a tree the same text. The mender lets any text through.
local native = require "su.native.xml"
local su_xml = require "su.xml"

-- Returns the events with each run of text as one, or nil and the refusal; and the text alone.
local function read(document, step)
  local reader, seen, texts, depth, previous = native.reader(), {}, {}, 0, nil
  for at = 1, #document + step, step do
    local events, refusal = reader:read(at <= #document and document:sub(at, at + step - 1) or nil)
    if refusal then
      return nil, refusal
    end
    for index = 1, #events, 2 do
      local kind, text = events[index], events[index + 1]
      seen[#seen + 1] = kind == "t" and previous == "t" and text or "\0" .. kind .. text
      texts[#texts + 1] = kind == "t" and text or nil
      depth, previous = depth + (kind == "o" and 1 or kind == "c" and -1 or 0), kind
      assert(depth >= 0 and utf8.len(text))
    end
  end
  assert(depth == 0)
  return table.concat(seen), table.concat(texts)
end

local function check(document)
  local events, text = read(document, #document + 1)
  assert(events == read(document, #document % 13 + 1 + #document // 100), "the pieces matter")
  local tree = su_xml.parse(document)
  assert(not tree == not events, "only one of the tree and the events is refused")
  assert(not tree or tree:raw_text() == text, "the tree has another text")
  return events, text
end

return function(bytes)
  check(bytes)
  check("<a>" .. bytes .. "</a>" .. (" "):rep(300)) -- the mender holds the last bytes of each piece back
  if utf8.len(bytes) then
    assert(check("<a>" .. bytes:gsub("<", "< ") .. "</a>"))
  end
end
