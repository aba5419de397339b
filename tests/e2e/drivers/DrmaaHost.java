/** Calls libdrmaa through JNI. Its argument is drmaa_guest.c, built as a library. */
public class DrmaaHost {
    private static native int runOneJob();

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        System.exit(runOneJob());
    }
}
