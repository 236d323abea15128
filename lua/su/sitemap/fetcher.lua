--- Fetches sitemaps as the site wrote them, and as part of the job.
local Batch = require "su.request.batch"
local Template = require "su.request.template"
local options = require "su.util.options"
local sniff = require "su.html.sniff"
local tasks = require "su.runtime.tasks"

--- A job finds a sitemap again by this, whatever becomes of the parameters.
local WISH = "sitemap"

--- One sitemap, from when it is asked for.
---@class su.SitemapRequest
---@field url string
---@field ref? su.Ref
---@field page? su.Page
---@field err? su.Error
---@field may_refetch? boolean Its answer is an earlier run's, and --refetch-failed was given.

---@class su.SitemapFetcher
---@field batch su.Batch
---@field private recipe su.Recipe|{}
---@field private job? su.Job
---@field private scope? su.Scope
---@field private template su.Template
local Fetcher = {}
Fetcher.__index = Fetcher

--- A browser or a format would alter the body. What su-lua does not know is left in, since the site may need it.
---@param settings su.Settings
---@param given? table
---@return table
local function only_routing(settings, given)
  local known = settings.provider.endpoints.fetch.params or {}
  local params = {}
  for name, value in pairs(given or {}) do
    if not known[name] or known[name].routing then
      params[name] = value
    end
  end
  return params
end

--- With routes, a site's own block page is worth a better proxy.
---@param page su.Page
---@return boolean
---@return string
local function is_no_web_page(page)
  return sniff.root(page.body) ~= "html", "it is not a sitemap but a web page"
end

---@private
---@param asked? su.RequestOptions
---@return su.Template
function Fetcher:prepare(asked)
  local client, routes = self.batch.client, self.recipe.routes
  local settings = options.merge(client.settings, { expect = false, routes = routes })
  settings.params, settings.extra = only_routing(settings, settings.params), only_routing(settings, settings.extra)
  local template = Template.new(settings, "fetch", only_routing(settings, self.recipe.params), asked)
  if settings.routes then
    local as_site_wrote_it = setmetatable({ settings = settings }, { __index = client })
    require("su.routes.plan").attach(template, as_site_wrote_it, settings.routes, true)
    template.expect = template.plan and is_no_web_page
  end
  if self.job and self.job.store and self.job.store.needs_lease then
    template:require_lease()
  end
  return template
end

---@param client su.Client
---@param recipe su.Recipe|{}
---@param job? su.Job
---@return su.SitemapFetcher
function Fetcher.new(client, recipe, job)
  local self = setmetatable({ batch = Batch.new(client, true), recipe = recipe }, Fetcher)
  self.batch.counts_failures = false
  self.job, self.scope = job, job and job:side_scope()
  self.template = self:prepare()
  tasks.hold(self.batch)
  return self
end

---@param url string
---@param anew? boolean Neither the job's answer nor the cache's will do.
---@return su.SitemapRequest
function Fetcher:start(url, anew)
  local request = { url = url }
  local template = anew and self:prepare { cache = false } or self.template
  local ref = self.scope and self.scope:ref(self.batch, template, url, WISH)
  if ref and anew then
    ref.is_replacement = true
  elseif ref and ref.answers.terms.refetches_failures then
    request.may_refetch = (ref.answers --[[@as su.KeptAnswers]]):has(ref)
  end
  request.ref = ref
  self.batch:add(template, url, ref, request)
  return request
end

--- Returns when the request has its `page` or `err`.
---@param request su.SitemapRequest
function Fetcher:await(request)
  while not (request.page or request.err) do
    local finished = self.batch:poll()
    if finished then
      finished.tag.page, finished.tag.err = finished:take_result()
    else
      self.batch:wait()
    end
  end
end

return Fetcher
