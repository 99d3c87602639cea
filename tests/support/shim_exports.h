// Gives Python each kernel's signature and a way to run it.
#pragma once
#include <utility>

#include "shim_builtins.h"

namespace shim {

// Three characters a parameter: '*' for a pointer, then NumPy's kind and size, or "?0" for anything but a number.
template <class T, class Value = std::remove_cv_t<std::remove_pointer_t<T>>>
SHIM_OWN char* describe(char* text) {
    *text++ = std::is_pointer_v<T> ? '*' : ' ';
    if constexpr (std::is_arithmetic_v<Value>) {
        *text++ = std::is_floating_point_v<Value> ? 'f' : std::is_signed_v<Value> ? 'i' : 'u';
        *text++ = '0' + sizeof(Value);
    } else {
        *text++ = '?', *text++ = '0';
    }
    return text;
}

template <class... Ts> const char* signature(void (*)(Ts...)) {
    static char text[3 * sizeof...(Ts) + 1];
    char* end = text;
    ((end = describe<Ts>(end)), ...);
    return text;
}

template <class... Ts, size_t... I>
SHIM_OWN void call(void (*volatile kernel)(Ts...), void** values, std::index_sequence<I...>) {
    kernel(*static_cast<Ts*>(values[I])...);  // Inlined here, the kernel would lose its checks: hence `volatile`.
}
template <class... Ts> SHIM_OWN void call(void (*kernel)(Ts...), void** values) {
    call(kernel, values, std::index_sequence_for<Ts...>());
}

}  // namespace shim

#define VISIBLE extern "C" __attribute__((visibility("default")))
#define EXPORT(name)                                                                                             \
    VISIBLE const char* signature_##name() { return shim::signature(device::name); }                             \
    VISIBLE const char* run_##name(const unsigned* shape, int shared, void** values, int count, shim::Region* all) { \
        shim::regions = all, shim::region_count = count;                                                         \
        return shim::run([](void** v) SHIM_OWN { shim::call(device::name, v); }, shape, shared, values);         \
    }
