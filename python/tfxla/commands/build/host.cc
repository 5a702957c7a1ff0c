// The natives of dev.tfxla.program.Host. A JVM keeps the first copy that it loads and runs all
// programs with it, so these functions are part of the jar's format.
#include <dlfcn.h>
#include <jni.h>
#include <stdint.h>
#include <stdlib.h>

#define NATIVE(type, name) extern "C" JNIEXPORT type JNICALL Java_dev_tfxla_program_Host_##name

// The x86-64 level, or 0.
NATIVE(jint, cpuLevel)(JNIEnv*, jclass) {
#if defined(__x86_64__)
#define HAS __builtin_cpu_supports
  __builtin_cpu_init();
  if (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2")) {
    bool is_wide =
        HAS("avx512f") && HAS("avx512vl") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512cd");
    return is_wide ? 4 : 3;
  }
#endif
  return 0;
}

NATIVE(jlong, open)(JNIEnv* env, jclass, jstring file) {
  const char* path = env->GetStringUTFChars(file, nullptr);
  if (!path) return 0;
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  env->ReleaseStringUTFChars(file, path);
  if (!library) env->ThrowNew(env->FindClass("java/lang/UnsatisfiedLinkError"), dlerror());
  return (jlong)library;
}

NATIVE(jlong, entry)(JNIEnv*, jclass, jlong library) {
  return (jlong)dlsym((void*)library, "tfxla_run");
}

NATIVE(void, close)(JNIEnv*, jclass, jlong library) { dlclose((void*)library); }

// Outside the JVM's limit on direct buffers, and freed at once on close. Null if there is no room.
NATIVE(jobject, allocate)(JNIEnv* env, jclass, jint size) {
  void* memory;
  return posix_memalign(&memory, 64, size) ? nullptr : env->NewDirectByteBuffer(memory, size);
}

NATIVE(jlong, address)(JNIEnv* env, jclass, jobject buffer) {
  return (jlong)env->GetDirectBufferAddress(buffer);
}

NATIVE(void, free)(JNIEnv*, jclass, jlong address) { free((void*)address); }

// TensorFlow's kernels flush denormal numbers to zero, and XLA's code expects that. Java forbids it.
NATIVE(void, run)(JNIEnv*, jclass, jlong entry, jint rows, jlong weights, jlong workspace) {
  auto code = (void (*)(int, char*, char*))entry;
#if defined(__x86_64__)
  unsigned usual = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(usual | 0x8040);
  code(rows, (char*)weights, (char*)workspace);
  __builtin_ia32_ldmxcsr(usual);
#else
  uint64_t usual;
  asm volatile("mrs %0, fpcr" : "=r"(usual));
  asm volatile("msr fpcr, %0" : : "r"(usual | 1 << 24) : "memory");
  code(rows, (char*)weights, (char*)workspace);
  asm volatile("msr fpcr, %0" : : "r"(usual) : "memory");
#endif
}
