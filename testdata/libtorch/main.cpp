#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/randn.h>
#include <dlfcn.h>

#include <cstdio>
#include <filesystem>

extern "C" void host_log(const char *text) { std::puts(text); }

int main() {
  if (at::randn({2, 2}).dim() != 2) return 1;
  c10::Dispatcher::singleton().findSchemaOrThrow("kit::twice", "");
  auto path = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib/plugins/libresize.so";
  void *plugin = dlopen(path.c_str(), RTLD_NOW);
  if (!plugin) return std::puts(dlerror()), 1;
  reinterpret_cast<void (*)()>(dlsym(plugin, "run"))();
}
