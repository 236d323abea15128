-- A tree of 15 pages, and a link to a 404. arg[1] names an option of the recipe to switch off, or "params".
-- With BROKEN set, the handler raises on the third page. Each handler that succeeds adds a line to the file `handled`.
local su = require "su"

local recipe = { start = "https://a.test/1?sim_echo=1", handlers = {} }
if arg[1] == "params" then
  recipe.params = { proxy_country = "DE" }
elseif arg[1] then
  recipe[arg[1]] = false
end

function recipe.handlers.start(page)
  local number = tonumber(page.url:match("%d+"))
  assert(number ~= 3 or not os.getenv("BROKEN"), "broken")
  local country = page.body:match('"proxy_country":"(%a+)')
  su.emit { name = number, parent = page.data and page.data.parent, country = country }
  page:follow(number == 1 and "404?sim_status=404" or "1?sim_echo=1")
  for child = 2 * number, math.min(2 * number + 1, 15) do
    page:follow(child .. "?sim_echo=1", { data = { parent = number } })
  end
  assert(assert(io.open("handled", "a")):write(number, "\n")):close()
end

su.emit { name = "before" }
su.crawl(recipe)
su.emit { name = "after" }
