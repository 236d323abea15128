--- The records of `su-lua fetch`.
local dates = require "su.util.feed_dates"
local json = require "su.json"
local options = require "su.util.options"
local page_record = require "su.formats.page_record"
local su = require "su"
local tasks = require "su.runtime.tasks"

local records = {}

local NO_COLUMNS = {}

local OWN_FIELDS = {
  url = true, ok = true, status = true, body = true, body_encoding = true, attempts = true, error = true,
  fetched_at = true,
  final_url = true, content_type = true, credits = true, cost = true, request_id = true, cached = true, file = true,
}

--- The input's other columns travel on, renamed if they would hide a field of ours.
---@param record table
---@param columns? table
---@param taken table<string, boolean>
---@return table record
local function add_columns(record, columns, taken)
  for name, value in pairs(columns or NO_COLUMNS) do
    while taken[name] or record[name] ~= nil do
      name = "input_" .. name
    end
    record[name] = value
  end
  return record
end

---@param page su.CrawlPage
---@return table
local function of_page(page)
  return {
    url = page.url,
    ok = true,
    status = page.status,
    body = page.body,
    fetched_at = dates.format(page.fetched_at),
    attempts = page.attempts,
    final_url = page.final_url ~= page.url and page.final_url or nil,
    content_type = page.content_type,
    route = page.route,
    credits = page.credits,
    cost = page.cost,
    request_id = page.request_id,
    cached = page.cached,
  }
end

---@param err su.Error
---@param link su.Link
---@param is_brief boolean For a table of fields. Its job has the rest, for `su-lua show`.
---@return table
local function of_failure(err, link, is_brief)
  local details = { kind = err.kind, message = err.message, billed = err.billed, request_id = err.request_id }
  if not is_brief then
    details = options.merge(err)
    details.url, details.attempts, details.headers, details.route = nil, nil, nil, nil
    -- A failure that was paid for keeps what came with it.
    local keeps_body = err.billed == true or err.kind == "unknown" or err.kind == "unexpected"
    details.body = keeps_body and err.body ~= "" and err.body or nil
  end
  local time = err.time or dates.format(os.time())
  return { url = link.url, ok = false, fetched_at = time, attempts = err.attempts, route = err.route, error = details }
end

--- The words of the command that say what its records have.
---@param args table
---@return string[]
function records.words(args)
  local words = { "fetch" }
  for _, selection in ipairs(args.select) do
    table.move({ "--select", selection }, 1, 2, #words + 1, words)
  end
  return table.move({ "--extract", (args.extract or ""):lower() }, 1, args.extract and 2 or 0, #words + 1, words)
end

--- Gives the arguments what such words say.
---@param args table
---@param words string[]
function records.adopt(args, words)
  for index = 2, #words, 2 do
    args.select[#args.select + 1] = words[index] == "--select" and words[index + 1] or nil
    args.extract = words[index] == "--extract" and words[index + 1] or args.extract
  end
end

--- The part of fetch's recipe that writes its records.
---@param args table
---@param template su.Template
---@return table recipe
---@return su.Fields?
function records.recipe(args, template)
  local taken = options.merge(OWN_FIELDS, { route = (template.plan or template.route) ~= nil })
  local fields = (args.select[1] or args.extract)
    and require("su.cli.fields").new(args.select, args.extract, options.merge(taken, { body = false, route = true }))
  local recipe = { handlers = {} }
  if fields then
    recipe.columns = { "url", "*" }
    for _, name in ipairs(fields.names) do
      taken[name] = true
      table.insert(recipe.columns, name)
    end
    table.insert(recipe.columns, "ok")
  end

  function recipe.handlers.start(page)
    local record, may_be_wall = of_page(page), not template.expect -- which says itself what a good page is
    if fields then
      record.body, record.content_type = nil, nil
      fields:fill(page, record, may_be_wall)
    elseif may_be_wall and record.final_url then
      assert(tasks.running()).context:suspect(require("su.cli.suspicion").of_page(page))
    end
    su.emit(add_columns(fields and record or page_record.mark(record), page.data, taken))
  end

  function recipe.on_error(err, link)
    su.emit(add_columns(of_failure(err, link, fields ~= nil), link.data, taken))
  end

  function recipe.adapt(line, old, new)
    local record = json.decode(line)
    for name in pairs(add_columns({}, old.data, taken)) do
      record[name], record[name .. "_encoding"] = nil, nil
    end
    record.url = new.url
    return json.line(add_columns(record, new.data, taken))
  end

  return recipe, fields
end

return records
