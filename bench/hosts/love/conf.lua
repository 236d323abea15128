dofile(os.getenv("SU_ROOT") .. "/examples/love/conf.lua")
