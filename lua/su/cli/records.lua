--- The records of `su-lua fetch`.
local collector = require "su.cli.collector"
local options = require "su.util.options"
local page_record = require "su.formats.page_record"
local su = require "su"

local records = {}

local NO_COLUMNS = {}

local OWN_FIELDS = {
  url = true, ok = true, status = true, body = true, body_encoding = true, attempts = true, error = true,
  final_url = true, content_type = true, credits = true, cost = true, request_id = true, cached = true, file = true,
}

--- The input's other columns travel on, renamed if they would hide a field of ours.
---@param record table
---@param columns? table
---@param taken table<string, boolean>
local function emit(record, columns, taken)
  for name, value in pairs(columns or NO_COLUMNS) do
    while taken[name] or record[name] ~= nil do
      name = "input_" .. name
    end
    record[name] = value
  end
  su.emit(record)
end

---@param page su.CrawlPage
---@return table
local function of_page(page)
  return {
    url = page.url,
    ok = true,
    status = page.status,
    body = page.body,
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
  return { url = link.url, ok = false, attempts = err.attempts, route = err.route, error = details }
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
  else
    collector.start()
  end

  function recipe.handlers.start(page)
    local record = of_page(page)
    if fields then
      record.body, record.content_type = nil, nil
      fields:fill(page, record)
    else
      collector.note_page(#page.body)
    end
    emit(fields and record or page_record.mark(record), page.data, taken)
  end

  function recipe.on_error(err, link)
    emit(of_failure(err, link, fields ~= nil), link.data, taken)
  end

  return recipe, fields
end

return records
