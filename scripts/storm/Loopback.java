import java.lang.reflect.Field;
import java.net.InetAddress;

/**
 * Storm listens on every interface and has no setting to change that, and an open Nimbus runs
 * anyone's code. This agent makes "every interface" mean the loopback one.
 */
public class Loopback {
    public static void premain(String ignored) throws Exception {
        Field impl = InetAddress.class.getDeclaredField("impl");
        impl.setAccessible(true);
        Object addresses = impl.get(null);
        Field any = addresses.getClass().getDeclaredField("anyLocalAddress");
        any.setAccessible(true);
        any.set(addresses, InetAddress.getLoopbackAddress());
    }
}
