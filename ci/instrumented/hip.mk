# Compiles HIP for ci/instrumented/build, in a folder beside `source` and `headers`.
# AMD's CMake files need clang and LLVM for parts that graphs do not use, so only their lists are read.

SOURCE := $(abspath ../source)
CLR := $(SOURCE)/rocclr
OPENCL := $(SOURCE)/opencl

clr_files := $(shell cd $(CLR)/cmake && grep -oh '/[a-z_/0-9]*\.cpp' ROCclr.cmake ROCclrHSA.cmake)
hip_files := $(shell sed -n 's/^  \([a-z_]*\.cpp\).\?$$/\1/p' $(SOURCE)/hipamd/src/CMakeLists.txt)
files := $(addprefix rocclr,$(filter-out /platform/interop_d3d%,$(clr_files))) \
    $(addprefix hipamd/src/,$(hip_files) hiprtc/hiprtc.cpp hiprtc/hiprtcInternal.cpp)
objects := $(files:.cpp=.o)
measured := $(filter $(addprefix hipamd/src/hip_,graph% mempool% stream.o event.o),$(objects))

CXXFLAGS := -std=c++17 -O1 -fPIC -w -DNDEBUG -DATI_OS_LINUX -DLITTLEENDIAN_CPU -D__HIP_PLATFORM_AMD__ \
    -D__HIP_ENABLE_RTC -DUSE_PROF_API=1 -DHIP_MAJOR_VERSION=6 -DHIP_MINOR_VERSION=4 -DWITH_HSA_DEVICE \
    -DWITH_LIGHTNING_COMPILER -DUSE_COMGR_LIBRARY -DCOMGR_DYN_DLL -DROCCLR_SUPPORT_NUMA_POLICY \
    $(shell grep -o -- '-D[A-Z_0-9=]*' $(CLR)/cmake/FindAMD_OPENCL.cmake) \
    $(addprefix -I$(SOURCE)/,. hipamd/include) \
    $(addprefix -I$(CLR)/,. compiler/lib compiler/lib/include compiler/lib/backends/common device elf include) \
    $(addprefix -I$(OPENCL)/,. amdocl khronos khronos/headers khronos/headers/opencl2.2 khronos/headers/opencl2.2/CL) \
    $(addprefix -I../headers/usr/include/,. hsa)
LDFLAGS := -shared -pthread -Wl,-soname,libamdhip64.so.6,--version-script=$(SOURCE)/hipamd/src/hip_hcc.map.in \
    -Wl,--defsym=__hipRTC_header=0,--defsym=__hipRTC_header_size=0,--allow-shlib-undefined

ifeq ($(KIND),address)
instrumentation := -g1 -fsanitize=address -fno-omit-frame-pointer
LDFLAGS += -fsanitize=address
else
instrumentation := --coverage -fprofile-update=atomic -fdata-sections
LDFLAGS += --coverage -T $(HERE)/counters.ld
extra := counters.o
endif

# Both kinds share the objects that are not instrumented. The sanitizer still sees their allocations.
linked := $(measured) $(addprefix ../plain/,$(filter-out $(measured),$(objects))) $(extra)

lib/libamdhip64.so.6: $(linked)
	$(CXX) $(LDFLAGS) -o $@ $^ lib/libhsa-runtime64.so.1 lib/libnuma.so.1

$(measured): %.o: $(SOURCE)/%.cpp
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(instrumentation) -c -o $@ $<

../plain/%.o: $(SOURCE)/%.cpp
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -fno-omit-frame-pointer -c -o $@ $<

counters.o: $(HERE)/counters.c
	$(CC) -O1 -fPIC -Wall -Werror -c -o $@ $<
