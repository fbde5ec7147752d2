/* Under AddressSanitizer, touching forbidden memory is an error. Otherwise these do nothing. */
#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define IS_SANITIZED 1
#define forbid_memory(at, size) __asan_poison_memory_region(at, size)
#define allow_memory(at, size) __asan_unpoison_memory_region(at, size)
#else
#define IS_SANITIZED 0
#define forbid_memory(at, size) ((void)0)
#define allow_memory(at, size) ((void)0)
#endif
