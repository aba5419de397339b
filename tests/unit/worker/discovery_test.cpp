#include "worker/discovery.hpp"

#include <gmock/gmock.h>

#include "model/limits.hpp"
#include "sample_tree.hpp"

namespace drover::worker {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;

class SampleMachine : public testing::Test {
protected:
    SampleMachine() {
        tree.write("proc/meminfo", "MemTotal:       16777216 kB\nMemAvailable:    8388608 kB\n");
        tree.write("sys/devices/system/cpu/online", "0-7\n");
    }

    Discovery found(Environment environment = {}) {
        return discover(
            {tree.root(), "node1.site", std::move(environment), allowed_cpus, process_limits});
    }

    Offer offer(Environment environment = {}) {
        return found(std::move(environment)).machine.hardware;
    }

    void add_nvidia_gpus(std::initializer_list<int> with_device_files) {
        for (const int bus : {1, 2, 3, 4}) {
            tree.write(format("proc/driver/nvidia/gpus/0000:0{}:00.0/information", bus));
        }
        tree.write("dev/nvidiactl");
        for (const int minor : with_device_files) tree.write(format("dev/nvidia{}", minor));
    }

    SampleTree tree;
    std::vector<std::uint32_t> allowed_cpus{0, 1, 2, 3, 4, 5, 6, 7};
    ProcessLimits process_limits;
};

TEST_F(SampleMachine, OffersAllThatNothingLimits) {
    EXPECT_EQ(offer(), (Offer{8, 16 * gibibyte}));
    EXPECT_THAT(found().machine.remarks, IsEmpty());
}

TEST_F(SampleMachine, ReadsNodesAndCoresOfTheAllowedCpus) {
    tree.write("sys/devices/system/node/node0/cpulist", "0-1,4-5\n");
    tree.write("sys/devices/system/node/node1/cpulist", "2-3,6-7\n");
    tree.write("sys/devices/system/cpu/cpu6/topology/thread_siblings_list", "2,6\n");
    allowed_cpus = {1, 6};
    const Discovery discovery = found();
    EXPECT_EQ(discovery.machine.hardware.cpus, 2);
    EXPECT_THAT(discovery.machine.remarks, ElementsAre(HasSubstr("affinity")));
    EXPECT_EQ(discovery.cpus.at(0).node, 0);
    EXPECT_EQ(discovery.cpus.at(1).node, 1);
    EXPECT_EQ(discovery.cpus.at(1).core, 2);
}

TEST_F(SampleMachine, TakesTheTightestCgroupV2Ancestor) {
    tree.write("proc/self/cgroup", "0::/user.slice/session\n");
    tree.write("proc/self/mountinfo",
               "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 none rw\n");
    tree.write("sys/fs/cgroup/user.slice/memory.max", "2147483648\n");
    tree.write("sys/fs/cgroup/user.slice/memory.stat", "anon 1073741824\nfile 999\nshmem 0\n");
    tree.write("sys/fs/cgroup/user.slice/cpu.max", "max 100000\n");
    tree.write("sys/fs/cgroup/user.slice/session/memory.max", "max\n");
    tree.write("sys/fs/cgroup/user.slice/session/cpu.max", "250000 100000\n");
    EXPECT_EQ(offer(), (Offer{2, 2 * gibibyte}));
    const CgroupLimits limits = found().cgroup_limits;
    EXPECT_EQ(limits.unified_directory, tree.path("sys/fs/cgroup/user.slice/session"));
    EXPECT_EQ(available_memory_bytes(tree.root(), limits), gibibyte);
}

TEST_F(SampleMachine, ReadsCgroupV1AsAContainerSeesIt) {
    tree.write("proc/self/cgroup", "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n2:cpuset:/\n");
    tree.write("proc/self/mountinfo",
               "1 0 0:1 /docker/a /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
               "2 0 0:2 /docker/a /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n");
    tree.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n");
    tree.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
    tree.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    EXPECT_EQ(offer(), (Offer{1, gibibyte}));
    tree.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    tree.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    EXPECT_EQ(offer(), (Offer{8, 16 * gibibyte}));
}

TEST_F(SampleMachine, KeepsWithinAnEnclosingJob) {
    EXPECT_EQ(offer({"SLURM_CPUS_ON_NODE=2", "SLURM_MEM_PER_CPU=512"}), (Offer{2, gibibyte}));
    EXPECT_EQ(offer({"SLURM_MEM_PER_NODE=1024"}).memory_bytes, gibibyte);
    EXPECT_EQ(offer({"SLURM_MEM_PER_NODE=0"}).memory_bytes, 16 * gibibyte);
    EXPECT_EQ(offer({"PBS_JOBID=1", "NCPUS=3"}).cpus, 3);
    EXPECT_EQ(offer({"NCPUS=3", "NSLOTS=3"}).cpus, 8);
    EXPECT_EQ(offer({"DROVER_CPUS=4", "DROVER_MEMORY_BYTES=4096"}), (Offer{4, 4096}));
    tree.write("hosts", "node0 4 all.q UNDEFINED\nnode1 2 all.q UNDEFINED\n");
    EXPECT_EQ(offer({"JOB_ID=1", "NSLOTS=6", "PE_HOSTFILE=" + tree.path("hosts")}).cpus, 2);
}

TEST_F(SampleMachine, FindsWhatMemoryEachKindOfSiteGranted) {
    const auto limit = [&](Environment environment) {
        const Machine machine = found(std::move(environment)).machine;
        EXPECT_EQ(machine.hardware.memory_bytes,
                  machine.site_memory_limit_bytes.value_or(16 * gibibyte));
        return machine.site_memory_limit_bytes;
    };
    EXPECT_EQ(limit({"JOB_ID=1", "NSLOTS=2"}), std::nullopt);
    EXPECT_EQ(limit({"JOB_ID=1", "NSLOTS=2", "DROVER_COUNTED_MEMORY_BYTES=4096"}), 4096);
    EXPECT_EQ(limit({"SLURM_MEM_PER_GPU=1024", "SLURM_GPUS_ON_NODE=2"}), 2 * gibibyte);
    process_limits = {.address_space_bytes = 4 * gibibyte, .resident_bytes = gibibyte};
    EXPECT_EQ(limit({"JOB_ID=1", "NSLOTS=2"}), 4 * gibibyte);
    EXPECT_EQ(limit({"PBS_JOBID=1.server"}), gibibyte);
    EXPECT_EQ(limit({"JOB_ID=1"}), std::nullopt);
}

TEST_F(SampleMachine, OffersOnlyTheGpusThatTheSiteNames) {
    add_nvidia_gpus({0, 1, 2, 3});
    tree.write("gpus", "node1-gpu3\nnode2-gpu0\nnode1-gpu1\n");
    EXPECT_THAT(offer({"PBS_GPUFILE=" + tree.path("gpus")}).resources,
                ElementsAre(ResourceSupply{"gpus", 2, {"3", "1"}}));
    EXPECT_THAT(offer({"SGE_HGR_gpu=gpu2"}).resources,
                ElementsAre(ResourceSupply{"gpus", 1, {"2"}}));
}

TEST_F(SampleMachine, NumbersTheNvidiaGpusThatItCanOpen) {
    add_nvidia_gpus({1, 3});
    EXPECT_THAT(offer().resources, ElementsAre(ResourceSupply{"gpus", 2, {"0", "1"}}));
    EXPECT_THAT(gpu_variables(found().gpus, offer(), {.resources = {{"gpus", 1, {"1"}}}}),
                ElementsAre("CUDA_VISIBLE_DEVICES=1", "CUDA_DEVICE_ORDER=PCI_BUS_ID"));
}

TEST_F(SampleMachine, HonoursCudaVisibleDevices) {
    add_nvidia_gpus({0, 1, 2, 3});
    EXPECT_THAT(found({"CUDA_VISIBLE_DEVICES=3,1,-1,2"}).gpus.ids, ElementsAre("3", "1"));
    EXPECT_THAT(found({"CUDA_VISIBLE_DEVICES=MIG-ab"}).gpus.ids, ElementsAre("MIG-ab"));
    EXPECT_THAT(offer({"CUDA_VISIBLE_DEVICES="}).resources, IsEmpty());
}

TEST_F(SampleMachine, ATaskWithNoGpuSeesNoneOnlyWhereThereAreSome) {
    EXPECT_THAT(gpu_variables(found().gpus, offer(), {}), IsEmpty());
    add_nvidia_gpus({0});
    EXPECT_THAT(gpu_variables(found().gpus, offer(), {}), IsSupersetOf({"CUDA_VISIBLE_DEVICES="}));
}

TEST_F(SampleMachine, FindsAmdGpusAndRenumbersThemForHip) {
    tree.write("dev/kfd");
    for (const int node : {0, 1, 2, 3}) {
        tree.write(format("sys/class/kfd/kfd/topology/nodes/{}/properties", node),
                   format("simd_count {}\ndrm_render_minor {}\n", node == 0 ? 0 : 440, 127 + node));
        tree.write(format("dev/dri/renderD{}", 127 + node));
    }
    EXPECT_THAT(found().gpus.ids, ElementsAre("0", "1", "2"));
    EXPECT_THAT(found({"ROCR_VISIBLE_DEVICES=1,2", "HIP_VISIBLE_DEVICES=1"}).gpus.ids,
                ElementsAre("2"));
    EXPECT_THAT(gpu_variables(found().gpus, offer(), {.resources = {{"gpus", 1, {"2"}}}}),
                IsSupersetOf({"ROCR_VISIBLE_DEVICES=2", "HIP_VISIBLE_DEVICES=0"}));
}

TEST_F(SampleMachine, TellsBusyCpusFromIdleOnes) {
    tree.write("proc/stat",
               "cpu  9 9 9 9 9 9 9\ncpu0 5 0 5 50 0 0 0\ncpu1 5 0 5 50 0 0 0\nintr 1\n");
    const CpuTimes before = read_cpu_times(tree.root());
    tree.write("proc/stat",
               "cpu  9 9 9 9 9 9 9\ncpu0 5 0 6 51 1 0 0\ncpu1 8 0 5 50 0 0 0\nintr 1\n");
    EXPECT_THAT(busy_cpus(before, read_cpu_times(tree.root())), ElementsAre(1));
}

}  // namespace
}  // namespace drover::worker
