package peer;

import java.io.IOException;
import java.util.Map;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.socket.WebSocketMessage;
import org.springframework.web.socket.WebSocketSession;
import org.springframework.web.socket.config.annotation.EnableWebSocket;
import org.springframework.web.socket.config.annotation.WebSocketConfigurer;
import org.springframework.web.socket.config.annotation.WebSocketHandlerRegistry;
import org.springframework.web.socket.handler.AbstractWebSocketHandler;

/** A WebSocket echo server on Spring Boot and its embedded Tomcat. */
@SpringBootApplication
@EnableWebSocket
public class Echo implements WebSocketConfigurer {
    @Override
    public void registerWebSocketHandlers(WebSocketHandlerRegistry registry) {
        registry.addHandler(new AbstractWebSocketHandler() {
            @Override
            public void handleMessage(WebSocketSession session, WebSocketMessage<?> message) throws IOException {
                session.sendMessage(message);
            }
        }, "/");
    }

    public static void main(String[] args) {
        var application = new SpringApplication(Echo.class);
        // Tomcat takes -1 for no limit, but Spring Boot passes on only positive values.
        application.setDefaultProperties(Map.of("server.tomcat.max-connections", Integer.MAX_VALUE));
        application.run(args);
    }
}
